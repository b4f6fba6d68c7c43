name: namespaces-may-go-one-commit-at-a-time
description: Going to one Namespace and then to none is allowed, and so is removing every ClusterRole.
tags: [prune]
requires: [controllers]
steps:
  - commit: { write: { shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } } } }
  - synced: {}
  - commit: { remove: [safety.yaml] }
  - synced: {}
  - gone:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: { name: safety-config-management-system-root-sync }
  - commit: { remove: [shop.yaml] }
  - synced: {}
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }

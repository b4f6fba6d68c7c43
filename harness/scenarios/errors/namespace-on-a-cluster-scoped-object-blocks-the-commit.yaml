name: namespace-on-a-cluster-scoped-object-blocks-the-commit
description: A cluster-scoped object may not name a namespace.
tags: [errors]
steps:
  - commit:
      write:
        role.yaml: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: a, namespace: shop } }
  - sync_error: { stage: source, code: 1052 }

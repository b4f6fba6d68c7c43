name: removing-all-namespaces-is-refused
description: A commit that goes from two Namespaces to none is refused, and nothing is pruned, of any kind.
tags: [prune]
explore_without: [restarts] # the guard is in memory
steps:
  - commit:
      write:
        shop.yaml:
          - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
          - { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: shopper } }
  - synced: {}
  - commit: { remove: [shop.yaml, safety.yaml] }
  - sync_error: { stage: sync, code: 2006 }
  - expect: { apiVersion: v1, kind: Namespace, metadata: { name: shop, deletionTimestamp: null } }
  - expect: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: shopper } }

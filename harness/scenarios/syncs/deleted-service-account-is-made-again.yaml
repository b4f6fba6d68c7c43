name: deleted-service-account-is-made-again
description: A reconciler's ServiceAccount comes back when it is deleted.
tags: [syncs]
steps:
  - expect:
      apiVersion: v1
      kind: ServiceAccount
      metadata: { name: root-reconciler, namespace: config-management-system }
    save: { uid: object.metadata.uid }
  - delete:
      apiVersion: v1
      kind: ServiceAccount
      metadata: { name: root-reconciler, namespace: config-management-system }
  - expect:
      apiVersion: v1
      kind: ServiceAccount
      metadata: { name: root-reconciler, namespace: config-management-system }
    check: object.metadata.uid != vars.uid
  - name: a pod keeps its old token
    restart: {}
  - commit: { write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } } }
  - synced: {}

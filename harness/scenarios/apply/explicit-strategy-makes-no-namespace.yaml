name: explicit-strategy-makes-no-namespace
description: With the explicit namespace strategy, an object fails until its Namespace is declared.
tags: [apply]
steps:
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { namespaceStrategy: explicit } }
  - synced: {}
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - sync_error: { stage: sync, code: 2009, message: not found }
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - commit:
      write:
        namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

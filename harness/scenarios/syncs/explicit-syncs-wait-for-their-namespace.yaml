name: explicit-syncs-wait-for-their-namespace
description: >-
  Two RootSyncs with the explicit strategy fail until a third declares their Namespace, and then heal with no commit.
tags: [syncs]
steps:
  - commit:
      repo: tenants
      write:
        a/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        b/stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - apply:
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: a, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.tenants.url}", branch: main, dir: a, period: 200ms, auth: none }
          override: { namespaceStrategy: explicit }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: b, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.tenants.url}", branch: main, dir: b, period: 200ms, auth: none }
          override: { namespaceStrategy: explicit }
  - sync_error: { sync: a, stage: sync, code: 2009, message: not found }
  - sync_error: { sync: b, stage: sync, code: 2009, message: not found }
  - commit: { write: { shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } } } }
  - synced: { sync: a }
  - synced: { sync: b }
  - expect:
      - apiVersion: v1
        kind: Namespace
        metadata: { name: shop, annotations: { configsync.gke.io/manager: ":root" } }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/manager: ":root_a" } }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: stock, namespace: shop, annotations: { configsync.gke.io/manager: ":root_b" } }

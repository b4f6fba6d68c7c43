name: two-syncs-count-side-by-side
description: Each of two RootSyncs counts only its own objects.
tags: [metrics]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - metric: { sync: second, name: config_sync_declared_resources, equals: 3 }
  - metric: { name: config_sync_declared_resources, equals: 2 }

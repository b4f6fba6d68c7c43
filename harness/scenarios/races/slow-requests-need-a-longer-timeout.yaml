name: slow-requests-need-a-longer-timeout
description: Requests that are slower than apiServerTimeout fail, and pass once it is raised.
tags: [races]
steps:
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { apiServerTimeout: 1s } }
  - synced: {}
  - fault: { verb: write, resource: configmaps, delay: 1200ms }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - sync_error: { stage: sync, code: 2009 }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { apiServerTimeout: 30s } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

name: two-root-syncs-fight-over-an-object
description: Two RootSyncs that declare one object both report it. When one drops it, the other keeps it and recovers.
tags: [syncs]
steps:
  # Config Sync may prune the object although the other sync has just taken it, and then waits this long for it to go.
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { reconcileTimeout: 3s } }
  - synced: {}
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { from: first } }
  - synced: {}
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { from: second } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - sync_error: { stage: sync, code: 1060 }
  - sync_error: { sync: second, stage: sync, code: 1060 }
  - commit: { remove: [prices.yaml] }
  - synced: {}
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { from: second } }

name: two-root-syncs-fight-over-an-object
description: Two RootSyncs that declare one object both report it. When one drops it, the other keeps it and recovers.
tags: [syncs]
known_difference:
  fails_with: "found: condition Syncing"
  because: >-
    Config Sync can prune the object just after the other sync has taken it. That one puts it back, and the first waits
    out its reconcileTimeout for the object to be gone.
steps:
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

name: commit-label-is-never-empty
description: >-
  A fetch that fails records no series with an empty commit. The first one that succeeds is recorded by its hash.
tags: [metrics]
steps:
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - sync_error: { sync: second, code: 2004 }
  - metric: { sync: second, name: config_sync_reconciler_errors, equals: 1 }
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: { sync: second }
  - metric: { sync: second, name: config_sync_last_sync_timestamp, labels: { status: success }, at_least: 1 }
  - metric: { sync: second, name: config_sync_last_sync_timestamp, labels: { commit: "" }, equals: 0 }
  - metric: { sync: second, name: config_sync_last_apply_timestamp, labels: { commit: "" }, equals: 0 }
  - metric: { sync: second, name: config_sync_declared_resources, labels: { commit: "" }, equals: 0 }

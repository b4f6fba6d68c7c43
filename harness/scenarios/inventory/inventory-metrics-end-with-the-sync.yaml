name: inventory-metrics-end-with-the-sync
description: The gauges of an inventory count its objects, and fall to zero when its sync is deleted.
tags: [inventory]
explore_without: [restarts] # the gauges are in memory
steps:
  - commit:
      repo: second
      write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: { sourceFormat: unstructured, git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none } }
  - synced: { sync: second }
  - metric: { sync: second, name: config_sync_resource_count, equals: 2 }
  - metric: { sync: second, name: config_sync_cluster_scoped_resource_count, equals: 1 }
  - metric: { sync: second, name: config_sync_resource_ns_count, equals: 2 }
  - delete:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
  - gone:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
  - metric: { sync: second, name: config_sync_resource_count, equals: 0 }
  - metric: { sync: second, name: config_sync_ready_resource_count, equals: 0 }

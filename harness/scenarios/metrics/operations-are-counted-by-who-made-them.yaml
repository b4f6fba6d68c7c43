name: operations-are-counted-by-who-made-them
description: Applies, prunes and repairs are counted apart, and the time of each apply is recorded for its commit.
tags: [metrics]
explore_without: [restarts] # a restart resets the counters
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - metric:
      name: config_sync_apply_operations_total
      labels: { controller: applier, operation: update, status: success }
      increased_by: 2
  - metric: { name: config_sync_apply_duration_seconds_count, labels: { status: success }, at_least: 1 }
  - metric: { name: config_sync_parser_duration_seconds_count, labels: { source: parse }, increased_by: 1 }
  - delete: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - metric: { name: config_sync_apply_operations_total, labels: { controller: remediator }, increased_by: 1 }
  - commit: { remove: [stock.yaml] }
  - metric: { name: config_sync_apply_operations_total, labels: { controller: applier, operation: delete }, equals: 1 }

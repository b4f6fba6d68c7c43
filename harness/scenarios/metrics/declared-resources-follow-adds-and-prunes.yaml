name: declared-resources-follow-adds-and-prunes
description: >-
  The count of declared resources includes the two safety objects and an implicit Namespace, and follows each commit.
tags: [metrics, smoke]
steps:
  - metric: { name: config_sync_declared_resources, equals: 2 }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - metric: { name: config_sync_declared_resources, equals: 5 }
  - metric: { name: config_sync_declared_resources, equals: declared }
  - commit: { remove: [stock.yaml] }
  - synced: {}
  - metric: { name: config_sync_declared_resources, equals: 4 }

name: repair-goes-on-while-a-commit-is-refused
description: While the newest commit cannot be read, the last good one is still enforced.
tags: [drift]
explore_without: [restarts] # the last good commit is in memory
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}
  - commit: { write: { broken.yaml: "a: [" } }
  - sync_error: { stage: source, code: 2001 }
  - delete: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }

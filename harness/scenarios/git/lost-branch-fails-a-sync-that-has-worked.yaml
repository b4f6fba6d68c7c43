name: lost-branch-fails-a-sync-that-has-worked
description: A branch that is renamed under a running sync is a source error, and the sync heals when it comes back.
tags: [source, git]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}
  - branch: { rename: trunk }
  - sync_error: { stage: source, code: 2004 }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - commit:
      branch: trunk
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - branch: { name: trunk, rename: main }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }

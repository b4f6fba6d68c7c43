name: branch-is-not-taken-for-one-that-ends-in-its-name
description: With both `main` and `archive/main`, the sync follows `main`.
tags: [source, git]
steps:
  - commit:
      branch: archive/main
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }

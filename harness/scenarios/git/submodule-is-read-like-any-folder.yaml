name: submodule-is-read-like-any-folder
description: A submodule's files are synced at the commit that the superproject names, and those of its own submodules too.
tags: [source, git]
steps:
  - commit:
      repo: inner
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - commit:
      repo: library
      submodules: { nested: inner }
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - commit: { submodules: { vendor: library } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop, annotations: { configmanagement.gke.io/source-path: vendor/nested/stock.yaml } } }
  - commit:
      repo: library
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - commit: { write: { README.md: The submodule has not moved. } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - commit: { submodules: { vendor: library } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - commit: { remove: [vendor] }
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

name: undeclared-key-is-kept
description: A key that the repository does not declare survives a repair and a new commit.
tags: [drift]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "99", pear: "2" }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "1", pear: "2" }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "3" } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "3", pear: "2" }

name: existing-object-is-adopted
description: An object that was made by hand is taken over in place, and keeps the fields that the repository omits.
tags: [apply]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1", pear: "2" } }
  - never: { gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "3" } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "3", pear: "2" }

name: ignoring-mutation-does-not-stop-deletion
description: >-
  An object that ignores mutation is made anew, as last declared, when it is deleted. It is pruned like any other.
tags: [drift]
steps:
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - commit:
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
          data: { apple: "1", pear: "1" }
  - synced: {}
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
          data: { apple: "2" }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "1", pear: "1" }
  - delete: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "2", pear: null }
  - commit: { remove: [prices.yaml] }
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
          data: { apple: "3" }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "3" } }

name: ignored-mutation-is-left-alone
description: An object that ignores mutation is created, and keeps what others then write to it.
tags: [drift]
steps:
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
            annotations: { client.lifecycle.config.k8s.io/mutation: ignore }
          data: { apple: "1" }
  - synced: {}
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "99" } }
  - commit:
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "99" } }

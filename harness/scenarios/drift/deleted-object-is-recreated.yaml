name: deleted-object-is-recreated
description: A declared object that is deleted by hand comes back.
tags: [drift]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}
  - delete: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }

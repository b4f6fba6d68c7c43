name: dropped-prune-is-retried
description: A deletion whose connection is dropped is made again.
tags: [races]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - fault: { verb: delete, resource: configmaps, drop: true, times: 1 }
  - commit: { remove: [stock.yaml] }
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }

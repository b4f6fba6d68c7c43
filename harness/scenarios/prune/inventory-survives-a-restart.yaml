name: inventory-survives-a-restart
description: An engine that has been killed still prunes what it applied before.
tags: [prune]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - restart: {}
  - commit: { remove: [stock.yaml] }
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }

name: removed-object-is-pruned
description: An object that leaves the repository leaves the cluster. Its neighbours stay, managed or not.
tags: [prune, smoke]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: by-hand, namespace: shop } }
  - commit: { remove: [stock.yaml] }
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: by-hand, namespace: shop } }

name: second-commit-arrives-in-mid-apply
description: A commit that arrives while another is being applied wins, and what only the first one held is pruned.
tags: [races]
steps:
  - hold: { id: first, verb: write, resource: configmaps, name: prices }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - reached: first
  - commit:
      remove: [stock.yaml]
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - release: first
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }

name: engine-is-killed-before-its-inventory-write
description: >-
  An object that was created just before the engine was killed is still pruned when it leaves the repository.
tags: [races]
steps:
  - hold: { id: create, verb: write, resource: configmaps, name: stock }
  - commit:
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - reached: create
  - hold: { id: inventory, verb: write, resource: resourcegroups }
  - release: create
  - reached: inventory
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - commit: { remove: [stock.yaml] }
  - restart: {}
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }

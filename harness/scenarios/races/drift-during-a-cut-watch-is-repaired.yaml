name: drift-during-a-cut-watch-is-repaired
description: An edit that is made while the engine's watch is down is reverted once the watch is back.
tags: [races]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}
  - fault: { id: cut, verb: watch, resource: configmaps, drop: true }
  - reached: cut
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "99" } }
  - release: cut
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }

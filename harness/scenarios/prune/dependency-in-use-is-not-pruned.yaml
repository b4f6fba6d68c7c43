name: dependency-in-use-is-not-pruned
description: >-
  An object that leaves while another depends on it stays, and the other is not updated. The rest of the commit is
  applied.
tags: [prune]
steps:
  - commit:
      write:
        database.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: database, namespace: shop } }
        client.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: client
            namespace: shop
            annotations: &needs { config.kubernetes.io/depends-on: /namespaces/shop/ConfigMap/database }
          data: { pool: "1" }
  - synced: {}
  - commit:
      remove: [database.yaml]
      write:
        client.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: client, namespace: shop, annotations: *needs }
          data: { pool: "2" }
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - sync_error: { stage: sync, code: 2009, message: database }
  - expect:
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: database, namespace: shop } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: client, namespace: shop }, data: { pool: "1" } }
  - commit: { remove: [client.yaml] }
  - synced: {}
  - gone:
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: database, namespace: shop } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: client, namespace: shop } }

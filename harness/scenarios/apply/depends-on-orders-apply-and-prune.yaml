name: depends-on-orders-apply-and-prune
description: An object is created after the one that it depends on, and deleted before it.
tags: [apply]
steps:
  - in_order:
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: z-database, namespace: shop } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: a-client, namespace: shop } }
      - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: a-client, namespace: shop } }
      - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: z-database, namespace: shop } }
  - commit:
      write:
        app/a-client.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: a-client
            namespace: shop
            annotations: { config.kubernetes.io/depends-on: /namespaces/shop/ConfigMap/z-database }
        app/z-database.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: z-database, namespace: shop } }
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - commit: { remove: [app] }
  - synced: {}

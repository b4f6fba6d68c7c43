name: apply-time-mutation-reads-the-live-object
description: >-
  A substitution may read what the server filled in, and replace a whole field. One that finds nothing fails its own
  object alone.
tags: [apply]
steps:
  - in_order:
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: database, namespace: shop } }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: client, namespace: shop }
        data: { phase: Active, url: "sql://db-1/db-1" }
  - commit:
      write:
        shop.yaml:
          - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: database, namespace: shop }, data: { db.host: db-1 } }
        client.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: client
            namespace: shop
            annotations:
              config.kubernetes.io/apply-time-mutation: |
                - sourceRef: { apiVersion: v1, kind: Namespace, name: shop }
                  sourcePath: $.status.phase
                  targetPath: $.data.phase
                - sourceRef: { kind: ConfigMap, name: database, namespace: shop }
                  sourcePath: $.data['db.host']
                  targetPath: $.data.url
                  token: HOST
          data: { phase: unknown, url: "sql://HOST/HOST" }
  - synced: {}
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        lost.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: lost
            namespace: shop
            annotations:
              config.kubernetes.io/apply-time-mutation: |
                - sourceRef: { kind: ConfigMap, name: database, namespace: shop }
                  sourcePath: $.data.port
                  targetPath: $.data.port
          data: { port: "0" }
  - sync_error: { stage: sync, code: 2009, message: $.data.port }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: lost, namespace: shop } }

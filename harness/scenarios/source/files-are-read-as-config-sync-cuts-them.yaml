name: files-are-read-as-config-sync-cuts-them
description: The last of two equal keys counts, a list stands for its items, and files for CI are not read at any depth.
tags: [source]
steps:
  - commit:
      write:
        app/.github/ci.yaml: "on: ["
        app/notes.YAML: "on: ["
        app/prices.yaml: |
          --- # the first document
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop }
          data: { apple: "1", apple: "2", on: sale }
          ...
          This is after the document's end.
          ---
          kind: Basket
          items:
            - { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2", "true": sale } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - metric: { name: config_sync_declared_resources, equals: declared }

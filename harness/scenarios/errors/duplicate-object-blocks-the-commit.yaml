name: duplicate-object-blocks-the-commit
description: An object that two files declare blocks the commit.
tags: [errors]
steps:
  - commit:
      write:
        one.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
        two.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - sync_error: { stage: source, code: 1029 }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

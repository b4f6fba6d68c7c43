name: kustomization-is-rendered
description: A folder with a kustomization is synced as Kustomize renders it. A broken one is a rendering error.
tags: [source]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        kustomization.yaml: |
          resources: [safety.yaml, prices.yaml]
          namePrefix: eu-
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: eu-prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - commit: { remove: [prices.yaml] }
  - sync_error: { stage: rendering, code: 1068, message: prices.yaml }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: eu-prices, namespace: shop } }

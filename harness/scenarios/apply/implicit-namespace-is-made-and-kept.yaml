name: implicit-namespace-is-made-and-kept
description: A Namespace that is used but not declared is created, and stays when its last object leaves.
tags: [apply]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata:
        name: shop
        annotations:
          client.lifecycle.config.k8s.io/deletion: detach
          configmanagement.gke.io/managed: enabled
          configmanagement.gke.io/source-path: null
  - commit: { remove: [prices.yaml] }
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata: { name: shop, deletionTimestamp: null, annotations: { configmanagement.gke.io/managed: null } }

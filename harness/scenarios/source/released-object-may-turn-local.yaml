name: released-object-may-turn-local
description: An object whose management was disabled stays on the cluster when it becomes local config, and can be taken back.
tags: [source]
steps:
  - commit:
      write:
        prices.yaml: &prices { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: shop } }
  - synced: {}
  - never: { gone: *prices }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: disabled } } }
  - synced: {}
  - expect: &released { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: null } } }
  - metric: { name: config_sync_declared_resources, equals: declared }
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
            annotations: { configmanagement.gke.io/managed: disabled, config.kubernetes.io/local-config: "true" }
  - synced: {}
  - expect: *released
  - metric: { name: config_sync_declared_resources, equals: declared }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { config.kubernetes.io/local-config: "true" } } }
  - synced: {}
  - expect: *released
  - commit: { write: { prices.yaml: *prices } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: enabled } } }

name: disabled-namespace-is-released
description: >-
  A Namespace and its object lose their marks when their management is disabled, and stay when their files go.
tags: [prune]
explore_without: [restarts] # a restart resets the counters
steps:
  - commit:
      write:
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: config-management-system } }
        shop.yaml:
          - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - commit:
      write:
        shop.yaml:
          - apiVersion: v1
            kind: Namespace
            metadata: { name: shop, annotations: { configmanagement.gke.io/managed: disabled } }
          - apiVersion: v1
            kind: ConfigMap
            metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: disabled } }
          - apiVersion: v1
            kind: ConfigMap
            metadata: { name: never-made, namespace: shop, annotations: { configmanagement.gke.io/managed: disabled } }
  - synced: {}
  - metric: { name: config_sync_apply_operations_total, labels: { operation: unmanage }, at_least: 2 }
  - metric: { name: config_sync_declared_resources, equals: 6 }
  - commit: { remove: [shop.yaml] }
  - synced: {}
  - expect:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop, deletionTimestamp: null } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
    check: "!has(object.metadata.annotations) && (!has(object.metadata.labels) || size(object.metadata.labels) == 1)"
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: never-made, namespace: shop } }

name: dynamic-selector-follows-the-cluster
description: A dynamic selector's copies come and go with the cluster's Namespaces, with no commit, until it turns static.
tags: [selectors]
steps:
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: kiosk, labels: { line: retail } } }
  - commit:
      write:
        shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop, labels: { line: retail } } }
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, annotations: { configmanagement.gke.io/namespace-selector: retail } }
        selector.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: NamespaceSelector
          metadata: { name: retail }
          spec: { mode: dynamic, selector: { matchLabels: { line: retail } } }
  - expect:
      - &in-shop { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
      - &in-kiosk { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: kiosk } }
  - synced: {}
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata:
        name: root-sync
        namespace: config-management-system
        annotations: { configsync.gke.io/dynamic-ns-selector-enabled: "true" }
  - metric: { name: config_sync_declared_resources, equals: declared }
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: stall, labels: { line: retail } } }
  - expect: &in-stall { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: stall } }
  - patch: { apiVersion: v1, kind: Namespace, metadata: { name: kiosk, labels: { line: storage } } }
  - gone: *in-kiosk
  - commit:
      write:
        selector.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: NamespaceSelector
          metadata: { name: retail }
          spec: { mode: static, selector: { matchLabels: { line: retail } } }
  - gone: *in-stall
  - synced: {}
  - expect: *in-shop
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata: { name: stall, annotations: { configmanagement.gke.io/managed: null } }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata:
        name: root-sync
        namespace: config-management-system
        annotations: { configsync.gke.io/dynamic-ns-selector-enabled: "false" }

name: edited-cluster-selector-prunes
description: An edit of a ClusterSelector alone prunes the objects that name it, and both annotations at once are refused.
tags: [selectors]
steps:
  - commit:
      write:
        selector.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: ClusterSelector
          metadata: { name: chosen }
          spec: { selector: { matchExpressions: [{ key: tier, operator: NotIn, values: [trial] }] } }
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/cluster-selector: chosen } } }
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: shop } }
  - synced: {}
  - expect: &prices { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - commit:
      write:
        selector.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: ClusterSelector
          metadata: { name: chosen }
          spec: { selector: { matchLabels: { tier: live } } }
  - synced: {}
  - gone: *prices
  - metric: { name: config_sync_declared_resources, equals: declared }
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
            annotations: { configmanagement.gke.io/cluster-selector: chosen, configsync.gke.io/cluster-name-selector: eu-1 }
  - sync_error: { stage: source, code: 1066 }

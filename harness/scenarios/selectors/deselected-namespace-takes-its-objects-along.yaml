name: deselected-namespace-takes-its-objects-along
description: When a Namespace stops being selected, it is pruned with its objects, whatever their own selectors say.
tags: [selectors]
requires: [controllers]
steps:
  - cluster_name: eu-1
  - commit:
      write:
        registry.yaml:
          - { apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: { name: eu-1, labels: { tier: live } } }
          - { apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: { name: lab, labels: { tier: trial } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: ClusterSelector
            metadata: { name: live }
            spec: { selector: { matchLabels: { tier: live } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: ClusterSelector
            metadata: { name: trial }
            spec: { selector: { matchExpressions: [{ key: tier, operator: In, values: [trial] }] } }
        shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop, annotations: { configmanagement.gke.io/cluster-selector: live } } }
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: eu-1 } } }
        stock.yaml: &stock { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: default } }
  - synced: {}
  - expect: [*stock, &prices { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }]
  - commit:
      write:
        shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop, annotations: { configmanagement.gke.io/cluster-selector: trial } } }
  - gone: [*stock, *prices]
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - synced: {}
  - metric: { name: config_sync_declared_resources, equals: 3 }
  - metric: { name: config_sync_declared_resources, equals: declared }

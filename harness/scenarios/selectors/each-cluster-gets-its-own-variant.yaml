name: each-cluster-gets-its-own-variant
description: Namesakes with different selectors are no duplicates, and a renamed cluster gets the other one with no commit.
tags: [selectors]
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
        prices.yaml:
          - apiVersion: v1
            kind: ConfigMap
            metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: eu-1 } }
            data: { apple: "3" }
          - apiVersion: v1
            kind: ConfigMap
            metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/cluster-selector: trial } }
            data: { apple: "0" }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop, annotations: { configmanagement.gke.io/cluster-selector: live } } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "3" } }
  - expect: &stock { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - metric: { name: config_sync_declared_resources, equals: declared }
  - cluster_name: lab
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "0" } }
  - gone: *stock
  - synced: {}
  - name: the object follows its selector to this cluster
    commit:
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop, annotations: { configmanagement.gke.io/cluster-selector: trial } } }
  - synced: {}
  - expect: *stock

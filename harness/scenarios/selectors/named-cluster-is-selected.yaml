name: named-cluster-is-selected
description: The cluster's name decides which objects are selected, in any case of letters, and is written on each.
tags: [selectors]
steps:
  - cluster_name: eu-1
  - commit:
      write:
        registry.yaml:
          - { apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: { name: eu-1, labels: { tier: prod } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: ClusterSelector
            metadata: { name: prod }
            spec: { selector: { matchLabels: { tier: prod } } }
        live.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: live, namespace: shop, annotations: { configmanagement.gke.io/cluster-selector: prod } }
        prices.yaml:
          - apiVersion: v1
            kind: ConfigMap
            metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: "eu-2, EU-1" } }
            data: { currency: euro }
          - apiVersion: v1
            kind: ConfigMap
            metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: us-1 } }
            data: { currency: dollar }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: live, namespace: shop } }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/cluster-name: eu-1 } }
      data: { currency: euro }
  - synced: {}

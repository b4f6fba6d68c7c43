name: list-of-cluster-names-is-followed
description: An object comes and goes with the names in its annotation. Spaces do not matter, and an empty list names none.
tags: [selectors]
steps:
  - cluster_name: eu-1
  - commit:
      write:
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: shop } }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: "eu-2,eu-1" } } }
  - synced: {}
  - expect: &prices { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: "eu-10,eu" } } }
  - synced: {}
  - gone: *prices
  - metric: { name: config_sync_declared_resources, equals: declared }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: " us-1 ,  eu-1 " } } }
  - synced: {}
  - expect: *prices
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/cluster-name-selector: "" } } }
  - synced: {}
  - gone: *prices

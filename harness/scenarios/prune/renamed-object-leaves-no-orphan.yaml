name: renamed-object-leaves-no-orphan
description: When an object's name changes, the old one is pruned.
tags: [prune]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: tariffs, namespace: shop } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { namespace: shop, labels: { app.kubernetes.io/managed-by: configmanagement.gke.io } }
      exactly: [tariffs]
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

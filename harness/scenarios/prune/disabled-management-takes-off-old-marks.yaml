name: disabled-management-takes-off-old-marks
description: >-
  An object that no inventory lists still loses Config Sync's marks when a source disables its management. Another
  tool's label stays.
tags: [prune]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: prices
          namespace: shop
          labels: { app.kubernetes.io/managed-by: helm }
          annotations:
            configmanagement.gke.io/managed: enabled
            config.k8s.io/owning-inventory: old
            configmanagement.gke.io/cluster-name: eu
            note: mine
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: disabled } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        labels: { app.kubernetes.io/managed-by: helm }
        annotations: { note: mine }
    check: size(object.metadata.annotations) == 1

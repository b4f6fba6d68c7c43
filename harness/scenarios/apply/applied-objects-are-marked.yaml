name: applied-objects-are-marked
description: A synced object says which sync, file and commit it came from.
tags: [apply, smoke]
steps:
  - commit:
      write:
        shop/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
        shop/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        labels:
          app.kubernetes.io/managed-by: configmanagement.gke.io
          applyset.kubernetes.io/part-of: applyset-e22zDPwKdkFqCzUzScEvOv2nZZ55DLNRI-wrMTICH94-v1
          configsync.gke.io/declared-version: v1
        annotations:
          config.k8s.io/owning-inventory: config-management-system_root-sync
          configmanagement.gke.io/managed: enabled
          configmanagement.gke.io/source-path: shop/prices.yaml
          configmanagement.gke.io/token: ${repo.root.commit}
          configsync.gke.io/manager: ":root"
          configsync.gke.io/resource-id: _configmap_shop_prices
        managedFields: [{ manager: configsync.gke.io, operation: Apply }]
      data: { apple: "1" }

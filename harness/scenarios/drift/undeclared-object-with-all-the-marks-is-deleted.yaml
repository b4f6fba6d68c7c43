name: undeclared-object-with-all-the-marks-is-deleted
description: >-
  A hand-made object is deleted if all its marks say that the sync manages it. If any does not, it is left as it is.
tags: [drift]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
    save: { set: "object.metadata.labels['applyset.kubernetes.io/part-of']", uid: object.metadata.uid }
  - apply: &spared
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: wrong-id
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/manager: ":root"
            configsync.gke.io/resource-id: _configmap_shop_other
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: wrong-manager
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/manager: ":root_other"
            configsync.gke.io/resource-id: _configmap_shop_wrong-manager
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: no-manager
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/resource-id: _configmap_shop_no-manager
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: wrong-set
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: another }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/manager: ":root"
            configsync.gke.io/resource-id: _configmap_shop_wrong-set
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: owned
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/manager: ":root"
            configsync.gke.io/resource-id: _configmap_shop_owned
          ownerReferences: [{ apiVersion: v1, kind: ConfigMap, name: prices, uid: "${vars.uid}" }]
      - apiVersion: v1
        kind: Secret
        metadata:
          name: unwatched-kind
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/manager: ":root"
            configsync.gke.io/resource-id: _secret_shop_unwatched-kind
      - apiVersion: v1
        kind: Namespace
        metadata: { name: enabled, annotations: { configmanagement.gke.io/managed: enabled } }
      - { apiVersion: v1, kind: Namespace, metadata: { name: charted, labels: { app.kubernetes.io/managed-by: helm } } }
  - apply:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: detached
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/manager: ":root"
            configsync.gke.io/resource-id: _configmap_shop_detached
            client.lifecycle.config.k8s.io/deletion: detach
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: stray
          namespace: shop
          labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
          annotations:
            configmanagement.gke.io/managed: enabled
            configsync.gke.io/manager: ":root"
            configsync.gke.io/resource-id: _configmap_shop_stray
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stray, namespace: shop } }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: detached, namespace: shop, annotations: { configsync.gke.io/manager: null } }
  - apply:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        name: stray
        labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
        annotations:
          configmanagement.gke.io/managed: enabled
          configsync.gke.io/manager: ":root"
          configsync.gke.io/resource-id: rbac.authorization.k8s.io_clusterrole_stray
  - gone: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: stray } }
  - commit: { write: { README.md: Another commit changes nothing about them. } }
  - synced: {}
  - expect: *spared
  - expect:
      - { apiVersion: v1, kind: Namespace, metadata: { name: enabled, deletionTimestamp: null } }
      - { apiVersion: v1, kind: Namespace, metadata: { name: charted, deletionTimestamp: null } }

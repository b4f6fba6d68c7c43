name: inventory-status-is-turned-off-and-on
description: The statuses leave an inventory when its sync disables them, and return when it enables them.
tags: [inventory]
steps:
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { statusMode: disabled } }
  - commit: { write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } } }
  - synced: {}
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata:
        name: root-sync
        namespace: config-management-system
        annotations: { configsync.gke.io/status: disabled }
      spec: { resources: [{ name: prices }] }
      status: { resourceStatuses: [], conditions: [] }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { statusMode: enabled } }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata:
        name: root-sync
        namespace: config-management-system
        annotations: { configsync.gke.io/status: enabled }
      status: { resourceStatuses: [{ name: prices, status: Current }] }

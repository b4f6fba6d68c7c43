name: pruned-object-is-waited-for
description: >-
  A commit is not synced while an object that it prunes is held by a finalizer. After the reconcile timeout it is, and
  the inventory keeps the object.
tags: [prune]
steps:
  - commit:
      write:
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: shop } }
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, finalizers: [example.com/hold] }
        stock.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: stock, namespace: shop, finalizers: [example.com/hold] }
  - synced: {}
  - commit: { remove: [prices.yaml] }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, deletionGracePeriodSeconds: 0 }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
    check: object.status.lastSyncedCommit != '${repo.root.commit}'
    for: 1s
  - patch: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, finalizers: null } }
  - synced: {}
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { reconcileTimeout: 1s } }
  - synced: {}
  - commit: { remove: [stock.yaml] }
  - synced: {}
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      status: { resourceStatuses: [{ name: stock, status: Terminating, strategy: Delete, actuation: Succeeded }] }
  - patch: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop, finalizers: null } }

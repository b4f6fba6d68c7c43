name: foreground-deletion-waits-for-the-objects
description: A sync that is deleted in the foreground stays until its last object's finalizer lets go.
tags: [syncs]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata:
        name: second
        namespace: config-management-system
        annotations: { configsync.gke.io/deletion-propagation-policy: Foreground }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        finalizers: [example.com/hold]
  - delete: &sync { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: { name: second, namespace: config-management-system } }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        deletionGracePeriodSeconds: 0
  - expect:
      <<: *sync
      status: { conditions: [{ type: ReconcilerFinalizing, status: "True", reason: ResourcesDeleting }] }
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: *sync

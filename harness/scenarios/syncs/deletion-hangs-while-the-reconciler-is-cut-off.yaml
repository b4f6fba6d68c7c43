name: deletion-hangs-while-the-reconciler-is-cut-off
description: A deleted sync keeps its finalizers, and its objects, for as long as its reconciler cannot reach them.
tags: [syncs]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: &prices { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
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
  - fault: { id: outage, verb: delete, resource: configmaps, drop: true }
  - delete: &sync { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: { name: second, namespace: config-management-system } }
  - reached: outage
  - expect:
      <<: *sync
      metadata: { name: second, namespace: config-management-system, finalizers: [configsync.gke.io/reconciler] }
  - expect: *prices
  - release: outage
  - gone: *sync
  - gone: *prices

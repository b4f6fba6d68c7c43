name: orphan-deletion-leaves-the-objects-unmarked
description: >-
  Deleting a sync with no policy leaves its objects, without the labels and annotations that said it managed them.
tags: [syncs]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - delete: &sync { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: { name: second, namespace: config-management-system } }
  - gone: *sync
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        labels: { app.kubernetes.io/managed-by: null }
        annotations: { configmanagement.gke.io/managed: null, configsync.gke.io/manager: null }
      data: { apple: "1" }

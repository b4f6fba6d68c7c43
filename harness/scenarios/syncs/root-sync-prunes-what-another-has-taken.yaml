name: root-sync-prunes-what-another-has-taken
description: >-
  A RootSync deletes an object that leaves its source even if another RootSync declares it, and the other makes it anew.
tags: [syncs]
steps:
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { reconcileTimeout: 3s } }
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - commit:
      write:
        prices.yaml: &prices { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: shop } }
  - synced: {}
  - expect: *prices
    save: { uid: object.metadata.uid }
  - commit: { repo: second, write: { prices.yaml: *prices } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: { sourceFormat: unstructured, git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none } }
  - sync_error: { stage: sync, code: 1060 }
  - commit: { remove: [prices.yaml] }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { configsync.gke.io/manager: ":root_second" } }
    check: object.metadata.uid != vars.uid

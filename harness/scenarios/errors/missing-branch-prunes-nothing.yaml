name: missing-branch-prunes-nothing
description: >-
  A branch that does not exist is a fetch error and prunes nothing. The sync heals once the branch is pushed.
tags: [errors]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - never: { gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { git: { branch: release } }
  - sync_error: { stage: source, code: 2004 }
  - commit:
      branch: release
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }

name: commit-hash-pins-the-sync
description: A sync that names a commit stays at it while the branch moves on, until its revision is HEAD again.
tags: [source]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - apply: &sync
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { git: { revision: "${repo.root.commit}" } }
  - synced: {}
  - in_order:
      - { <<: *sync, spec: { git: { revision: HEAD } } }
      - &later { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - commit: { write: { prices.yaml: *later } }
  - synced: {}
  - apply: { <<: *sync, spec: { git: { revision: HEAD } } }
  - synced: {}

name: missing-folder-prunes-nothing
description: A folder that the commit lacks is a fetch error, and not an empty source.
tags: [errors]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { git: { dir: nowhere } }
  - sync_error: { stage: source, code: 2004 }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

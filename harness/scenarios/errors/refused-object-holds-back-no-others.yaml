name: refused-object-holds-back-no-others
description: An object that the API server refuses is reported with its file. The others are applied.
tags: [errors]
steps:
  - commit:
      write:
        bad.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: bad, namespace: shop }, data: { "bad key!": x } }
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - sync_error: { stage: sync, code: 2009, message: bad key! }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      status: { sync: { errors: [{ errorResources: [{ name: bad, sourcePath: bad.yaml }] }] } }
  - commit: { remove: [bad.yaml] }
  - synced: {}

name: burst-of-429s-is-ridden-out
description: A write that the server throttles three times goes through, and the sync never reports an error.
tags: [races]
explore_without: [errors] # it forbids any error in the status
steps:
  - never:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      status: { sync: { errors: [{ code: "2009" }] } }
  - fault: { verb: write, resource: configmaps, status: 429, times: 3 }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

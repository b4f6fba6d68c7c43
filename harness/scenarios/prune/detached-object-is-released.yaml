name: detached-object-is-released
description: An object that is marked to be detached stays when it leaves the repository, without the sync's marks.
tags: [prune]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        ledger.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ledger
            namespace: shop
            annotations: { client.lifecycle.config.k8s.io/deletion: detach }
          data: { total: "7" }
  - synced: {}
  - commit: { remove: [ledger.yaml] }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ledger
        namespace: shop
        annotations: { configmanagement.gke.io/managed: null, config.k8s.io/owning-inventory: null }
      data: { total: "7" }

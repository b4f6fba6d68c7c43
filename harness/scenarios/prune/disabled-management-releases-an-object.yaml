name: disabled-management-releases-an-object
description: An object whose management is disabled in the repository stays as it is, and may then be removed there.
tags: [prune]
steps:
  - commit:
      write:
        ledger.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: ledger, namespace: shop }, data: { total: "7" } }
  - synced: {}
  - commit:
      write:
        ledger.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ledger
            namespace: shop
            annotations: { configmanagement.gke.io/managed: disabled }
          data: { total: "8" }
  - synced: {}
  - commit: { remove: [ledger.yaml] }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ledger
        namespace: shop
        annotations: { configmanagement.gke.io/managed: null }
      data: { total: "7" }

name: edit-changes-and-removes-fields
description: A commit that edits an object changes its fields, and removes those that it no longer declares.
tags: [apply, smoke]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1", pear: "2" } }
  - synced: {}
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "3" } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "3", pear: null }

name: edit-changes-and-removes-fields
description: A commit that edits an object changes its fields, labels and annotations, and removes those that it no longer declares.
tags: [apply, smoke]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1", pear: "2" } }
        shop.yaml:
          apiVersion: v1
          kind: Namespace
          metadata: { name: shop, labels: &before { floor: ground, wing: east }, annotations: *before }
  - synced: {}
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "3" } }
        shop.yaml:
          apiVersion: v1
          kind: Namespace
          metadata: { name: shop, labels: &edited { floor: first, door: red }, annotations: *edited }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop }
      data: { apple: "3", pear: null }
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata: { name: shop, labels: &after { floor: first, door: red, wing: null }, annotations: *after }

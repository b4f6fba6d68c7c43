name: ignored-dependency-holds-its-dependents-back
description: >-
  Once an object that ignores mutation exists, its write is skipped, and so is that of every object that needs it.
tags: [drift]
explore_without: [errors, restarts] # a second attempt at the first commit is held back too
steps:
  - commit:
      write:
        shop.yaml:
          apiVersion: v1
          kind: Namespace
          metadata: { name: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop }
          data: { apple: "1" }
  - synced: {}
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop }
          data: { apple: "2" }
  - sync_error: { stage: sync, code: 2009, message: skipped }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }

name: adoption-takes-off-ignore-mutation
description: An existing object that ignores mutation stops doing so when a source declares it without the annotation.
tags: [drift]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
        data: { apple: "1" }
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop }
          data: { apple: "2" }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: null } }
      data: { apple: "2" }

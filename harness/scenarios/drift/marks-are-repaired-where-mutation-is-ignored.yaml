name: marks-are-repaired-where-mutation-is-ignored
description: >-
  The marks of an object that ignores mutation are put back, and its other fields are not. Without the annotation, all
  are.
tags: [drift]
steps:
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
          data: { apple: "1", pear: "1" }
  - synced: {}
  - patch:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: sometimes } }
      data: { apple: null }
  - expect: &marked
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: enabled } }
      data: { apple: null, pear: "1" }
  - patch:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { configmanagement.gke.io/managed: null } }
  - expect: *marked
  - patch:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: null } }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
      data: { apple: "1" }

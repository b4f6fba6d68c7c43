name: removed-fields-and-marks-are-put-back
description: A declared field, a mark or the label that the engine watches by comes back when it is removed or changed.
tags: [drift]
steps:
  - commit:
      write:
        shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop, annotations: { season: summer } } }
  - synced: {}
  - expect: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
    save: { set: "object.metadata.labels['applyset.kubernetes.io/part-of']" }
  - patch: { apiVersion: v1, kind: Namespace, metadata: { name: shop, annotations: { season: null } } }
  - expect: &whole
      apiVersion: v1
      kind: Namespace
      metadata:
        name: shop
        labels: { applyset.kubernetes.io/part-of: "${vars.set}" }
        annotations: { season: summer, configmanagement.gke.io/managed: enabled }
  - patch:
      apiVersion: v1
      kind: Namespace
      metadata: { name: shop, annotations: { configmanagement.gke.io/managed: null } }
  - expect: *whole
  - patch:
      apiVersion: v1
      kind: Namespace
      metadata: { name: shop, labels: { applyset.kubernetes.io/part-of: another }, annotations: { season: winter } }
  - expect: *whole
  - patch:
      apiVersion: v1
      kind: Namespace
      metadata: { name: shop, labels: { applyset.kubernetes.io/part-of: null }, annotations: { season: winter } }
  - expect: *whole

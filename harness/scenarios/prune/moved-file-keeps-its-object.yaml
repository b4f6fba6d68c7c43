name: moved-file-keeps-its-object
description: An object whose file moves is not deleted, even for a moment.
tags: [prune]
steps:
  - commit:
      write:
        old.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - never: { gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } }
  - commit:
      remove: [old.yaml]
      write:
        new.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        annotations: { configmanagement.gke.io/source-path: new.yaml }

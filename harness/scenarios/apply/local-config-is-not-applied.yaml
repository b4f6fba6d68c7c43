name: local-config-is-not-applied
description: Objects that are marked as local, and files that are neither YAML nor JSON, stay off the cluster.
tags: [apply]
steps:
  - commit:
      write:
        README.md: "kind: this is not a manifest"
        prices.json: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        local.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: local
            namespace: shop
            annotations: { config.kubernetes.io/local-config: "true" }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: local, namespace: shop } }

name: image-with-a-kustomization-is-rendered
description: An image is rendered like a checkout.
tags: [source, oci]
steps:
  - image:
      name: config
      tag: v1
      write:
        base/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        base/kustomization.yaml: "resources: [prices.yaml]"
        eu/kustomization.yaml: |
          resources: [../base]
          namePrefix: eu-
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: oci
        oci: { image: "${registry.host}/config:v1", period: 200ms, auth: none, dir: eu }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: eu-prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - metric: { sync: second, name: config_sync_declared_resources, equals: 2 }
  - metric: { sync: second, name: config_sync_declared_resources, equals: declared }

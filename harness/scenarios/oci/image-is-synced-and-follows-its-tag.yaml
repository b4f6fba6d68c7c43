name: image-is-synced-and-follows-its-tag
description: An image's folder is synced at its digest. A tag that moves is followed, and `dir` picks what is read.
tags: [source, oci]
steps:
  - image:
      name: config
      write:
        east/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
        west/stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
    save: { digest: digest }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: oci
        oci: { image: "${registry.host}/config", period: 200ms, auth: none, dir: east }
  - synced: { sync: second }
    check: "'sha256:' + object.status.sync.commit == vars.digest"
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status: { sync: { ociStatus: { image: "${registry.host}/config", dir: east } } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - image:
      name: config
      write:
        east/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
        west/stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        oci: { dir: west }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

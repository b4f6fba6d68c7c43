name: image-named-by-digest-is-pulled-once
description: A tag that is deleted fails the sync. An image that is named by its digest is not asked for again.
tags: [source, oci]
steps:
  - image:
      name: config
      tag: v1
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
    save: { digest: digest }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: oci
        oci: { image: "${registry.host}/config:v1", period: 200ms, auth: none }
  - synced: { sync: second }
  - image: { name: config, tag: v1, delete: true }
  - sync_error: { sync: second, stage: source, code: 2004 }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - image:
      name: config
      tag: v1
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        oci: { image: "${registry.host}/config@${vars.digest}" }
  - synced: { sync: second }
  - image: { name: config, tag: v1, delete: true }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status: { source: { ociStatus: { image: "${registry.host}/config@${vars.digest}" } } }
    check: "!has(object.status.source.errors)"
    for: 2s

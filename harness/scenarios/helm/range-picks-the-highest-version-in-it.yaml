name: range-picks-the-highest-version-in-it
description: A range follows new versions as far as it reaches. A fixed version is fetched once, so it outlasts its deletion.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.0.0
      write: &files
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
          data:
            version: "{{ .Chart.Version }}"
  - chart: { name: till, version: 2.0.0, write: *files }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: helm
        helm:
          repo: "http://${registry.host}/charts"
          chart: till
          period: 500ms
          auth: none
          version: "^1.0.0"
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { version: 1.0.0 } }
  - chart: { name: till, version: 1.1.0, write: *files }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { version: 1.1.0 } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        helm: { version: 2.0.0 }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { version: 2.0.0 } }
  - chart: { name: till, version: 2.0.0, delete: true }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status: { source: { commit: 2.0.0 } }
    check: "!has(object.status.source.errors)"
    for: 2s

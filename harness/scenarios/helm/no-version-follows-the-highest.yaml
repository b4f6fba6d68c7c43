name: no-version-follows-the-highest
description: Without a version, the highest release is synced, and a higher one is picked up. A pre-release is not.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.9.0
      write: &files
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
          data:
            version: "{{ .Chart.Version }}"
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: helm
        helm: { repo: "http://${registry.host}/charts", chart: till, period: 500ms, auth: none }
  - synced: { sync: second }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status: { lastSyncedCommit: 1.9.0, sync: { helmStatus: { version: latest } } }
  - chart: { name: till, version: 2.0.0-rc.1, write: *files }
  - chart: { name: till, version: 1.10.0, write: *files }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { version: 1.10.0 } }

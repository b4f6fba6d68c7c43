name: charts-in-a-kustomization-are-inflated
description: The field `helmCharts` renders a chart from the repository, and one from a chart repository.
tags: [source, kustomize]
steps:
  - chart:
      name: till
      version: 1.0.0
      write:
        values.yaml: "apple: 1"
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
          data:
            apple: "{{ .Values.apple }}"
  - commit:
      repo: second
      write:
        eu/charts/depot/Chart.yaml: { apiVersion: v2, name: depot, version: 1.0.0 }
        eu/charts/depot/values.yaml: "{}"
        eu/charts/depot/templates/stock.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: "{{ .Release.Name }}-stock"
            namespace: shop
        eu/kustomization.yaml: |
          helmCharts:
            - { name: depot, releaseName: east }
            - { name: till, releaseName: east, repo: "http://${registry.host}/charts", version: 1.0.0, valuesInline: { apple: 2 } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none, dir: eu }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: east-stock, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }

name: values-files-rank-between-the-chart-and-inline-values
description: A later values file beats an earlier one, and inline values beat both. The sync stalls until each is there, is immutable and has its key.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.0.0
      write:
        values.yaml: "{ a: chart, b: chart, c: chart, d: chart }"
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
          data:
            a: "{{ .Values.a }}"
            b: "{{ .Values.b }}"
            c: "{{ .Values.c }}"
            d: "{{ .Values.d }}"
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: first, namespace: config-management-system }, immutable: true, data: { values.yaml: "{ b: first, c: first, d: first }" } }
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
          version: 1.0.0
          values: { d: inline }
          valuesFileRefs: [{ name: first }, { name: later, dataKey: more }]
  - stalled: { sync: second, reason: Validation, message: not found }
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: later, namespace: config-management-system }, data: { values.yaml: "{}" } }
  - stalled: { sync: second, reason: Validation, message: immutable }
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: later, namespace: config-management-system }, immutable: true, data: { values.yaml: "{}" } }
  - stalled: { sync: second, reason: Validation, message: more }
  - delete: { apiVersion: v1, kind: ConfigMap, metadata: { name: later, namespace: config-management-system } }
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: later, namespace: config-management-system }, immutable: true, data: { more: "{ c: later, d: later }" } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { a: chart, b: first, c: later, d: inline } }
  - synced: { sync: second }

name: chart-with-many-objects-is-synced
description: A chart that renders 300 objects from one template is applied whole.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.0.0
      write:
        templates/maps.yaml: |
          {{- range until (int .Values.count) }}
          ---
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: "map-{{ . }}", namespace: shop, labels: { set: many } }
          {{- end }}
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: values, namespace: config-management-system }, immutable: true, data: { values.yaml: "count: 300" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: helm
        helm: { repo: "http://${registry.host}/charts", chart: till, period: 500ms, auth: none, version: 1.0.0, valuesFileRefs: [{ name: values }] }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { namespace: shop, labels: { set: many } } }
    check: size(objects) == 300
  - metric: { sync: second, name: config_sync_declared_resources, equals: 301 }
  - metric: { sync: second, name: config_sync_declared_resources, equals: declared }

name: chart-comes-from-an-oci-registry
description: A chart in an OCI registry needs that registry's authority. The path belongs in `repo`, since `chart` may have no slash.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.0.0
      write:
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
          data:
            version: "{{ .Chart.Version }}"
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: authority, namespace: config-management-system }, stringData: { cert: "${registry.ca}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: helm
        helm: { repo: "oci://${registry.https_host}", chart: charts/till, period: 500ms, auth: none, version: 1.0.0 }
  - stalled: { sync: second, reason: Validation, message: spec.helm.chart }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        helm: { repo: "oci://${registry.https_host}/charts", chart: till }
  - sync_error: { sync: second, stage: source, code: 2004, message: certificate }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        helm: { caCertSecretRef: { name: authority } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { version: 1.0.0 } }
  - metric: { sync: second, name: config_sync_declared_resources, equals: 2 }
  - metric: { sync: second, name: config_sync_declared_resources, equals: declared }

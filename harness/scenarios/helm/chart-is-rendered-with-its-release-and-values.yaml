name: chart-is-rendered-with-its-release-and-values
description: The templates see the release's name and namespace and the inline values. Hooks are synced like any object, and CRDs only if asked for.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.0.0
      write:
        values.yaml: "{ apple: 1, pear: 1 }"
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: "{{ .Release.Name }}-prices"
            namespace: "{{ .Release.Namespace }}"
          data:
            apple: "{{ .Values.apple }}"
            pear: "{{ .Values.pear }}"
        templates/hook.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: hook, namespace: shop, annotations: { helm.sh/hook: pre-install } } }
        crds/tills.yaml: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: { name: tills.example.com }
          spec:
            group: example.com
            scope: Namespaced
            names: { kind: Till, plural: tills }
            versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]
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
          releaseName: east
          namespace: shop
          values: { apple: 2 }
  - synced: { sync: second }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status:
        lastSyncedCommit: 1.0.0
        sync: { helmStatus: { repo: "http://${registry.host}/charts", chart: till, version: 1.0.0 } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: east-prices, namespace: shop }, data: { apple: "2", pear: "1" } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: hook, namespace: shop, annotations: { configmanagement.gke.io/source-path: till/templates/hook.yaml } } }
  - gone: &crd { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: tills.example.com } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        helm: { includeCRDs: true }
  - expect: *crd
  - synced: { sync: second }

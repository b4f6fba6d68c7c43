name: deploy-namespace-moves-every-object
description: An object with no namespace lands in `default`, whatever the release's is. `deployNamespace` moves all, and excludes `namespace`.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.0.0
      write:
        templates/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        templates/stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: helm
        helm: { repo: "http://${registry.host}/charts", chart: till, period: 500ms, auth: none, version: 1.0.0 }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: default } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        helm: { namespace: depot, deployNamespace: depot }
  - stalled: { sync: second, reason: Validation }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        helm: { namespace: null }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: depot } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: depot } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: default } }
  - synced: { sync: second }

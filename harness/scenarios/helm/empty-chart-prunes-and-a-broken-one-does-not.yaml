name: empty-chart-prunes-and-a-broken-one-does-not
description: A chart that cannot be rendered is a failed fetch, and prunes nothing. One that renders nothing is synced.
tags: [source, helm]
steps:
  - chart:
      name: till
      version: 1.0.0
      write:
        templates/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: helm
        helm: { repo: "http://${registry.host}/charts", chart: till, period: 500ms, auth: none }
  - synced: { sync: second }
  - chart:
      name: till
      version: 1.1.0
      write:
        templates/prices.yaml: '{{ fail "out of stock" }}'
  - sync_error: { sync: second, stage: source, code: 2004, message: out of stock }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - chart: { name: till, version: 1.2.0 }
  - synced: { sync: second }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

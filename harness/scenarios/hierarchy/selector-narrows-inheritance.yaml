name: selector-narrows-inheritance
description: In a hierarchy a NamespaceSelector picks among the Namespaces beneath its user, and may not be dynamic.
tags: [hierarchy]
steps:
  - commit:
      repo: second
      write:
        system/repo.yaml: { apiVersion: configmanagement.gke.io/v1, kind: Repo, metadata: { name: repo }, spec: { version: 1.0.0 } }
        namespaces/eu/shop/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop, labels: { line: retail } } }
        namespaces/eu/depot/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: depot } }
        namespaces/kiosk/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: kiosk, labels: { line: retail } } }
        namespaces/eu/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, annotations: { configmanagement.gke.io/namespace-selector: retail } } }
        namespaces/selector.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: NamespaceSelector
          metadata: { name: retail }
          spec: { mode: dynamic, selector: { matchLabels: { line: retail } } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - sync_error: { sync: second, stage: source, code: 1014 }
  - commit:
      repo: second
      write:
        namespaces/selector.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: NamespaceSelector
          metadata: { name: retail }
          spec: { mode: static, selector: { matchLabels: { line: retail } } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone:
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: depot } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: kiosk } }
  - metric: { sync: second, name: config_sync_declared_resources, equals: 4 }
  - metric: { sync: second, name: config_sync_declared_resources, equals: declared }

name: one-dynamic-selector-makes-all-dynamic
description: Once any NamespaceSelector is dynamic, the static ones also match Namespaces that are only on the cluster.
tags: [selectors]
steps:
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: kiosk, labels: { line: retail } } }
  - commit:
      write:
        selectors.yaml:
          - apiVersion: configmanagement.gke.io/v1
            kind: NamespaceSelector
            metadata: { name: retail }
            spec: { mode: static, selector: { matchLabels: { line: retail } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: NamespaceSelector
            metadata: { name: unused }
            spec: { mode: dynamic, selector: { matchLabels: { line: none } } }
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, annotations: { configmanagement.gke.io/namespace-selector: retail } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: kiosk } }
  - synced: {}

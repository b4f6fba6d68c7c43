name: undeclared-dependency-holds-the-commit-back
description: If an object depends on one which the repository lacks, nothing of the commit is applied.
tags: [apply]
steps:
  - commit:
      write:
        client.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: client
            namespace: shop
            annotations: { config.kubernetes.io/depends-on: /namespaces/shop/ConfigMap/database }
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - sync_error: { stage: sync, code: 2009, message: external dependency }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: client, namespace: shop } }

name: undeclared-dependency-holds-its-dependent-back
description: An object that depends on one which the repository lacks is not applied. The others are.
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
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: client, namespace: shop } }

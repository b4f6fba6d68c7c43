name: reserved-annotation-blocks-the-commit
description: A repository may not set the annotations that the engine writes.
tags: [errors]
steps:
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
            annotations: { configsync.gke.io/manager: someone }
  - sync_error: { stage: source, code: 1010 }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

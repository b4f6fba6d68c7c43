name: deployment-rolls-out-before-its-dependent
description: An object that depends on a Deployment waits until that is available.
tags: [apply]
requires: [pods]
steps:
  - in_order:
      - { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop }, status: { readyReplicas: 1 } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: client, namespace: shop } }
  - commit:
      write:
        client.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: client
            namespace: shop
            annotations: { config.kubernetes.io/depends-on: apps/namespaces/shop/Deployment/web }
        web.yaml:
          apiVersion: apps/v1
          kind: Deployment
          metadata: { name: web, namespace: shop }
          spec:
            selector: { matchLabels: { app: web } }
            template:
              metadata: { labels: { app: web } }
              spec:
                containers: [{ name: web, image: "registry.k8s.io/pause:3.10.1" }]
  - synced: {}

name: bad-dependencies-hold-the-commit-back
description: >-
  Nothing of a commit is applied if its dependencies form a cycle, name an object twice, or name one that is not
  managed.
tags: [apply]
each:
  - { fault: cycle, first: /namespaces/shop/ConfigMap/client }
  - { fault: repeat, first: "/namespaces/shop/ConfigMap/disk,/namespaces/shop/ConfigMap/disk" }
  - { fault: disabled, first: /namespaces/shop/ConfigMap/by-hand }
steps:
  - commit:
      write:
        all.yaml:
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: disk, namespace: shop } }
          - apiVersion: v1
            kind: ConfigMap
            metadata: { name: by-hand, namespace: shop, annotations: { configmanagement.gke.io/managed: disabled } }
          - apiVersion: v1
            kind: ConfigMap
            metadata:
              name: database
              namespace: shop
              annotations: { config.kubernetes.io/depends-on: "${vars.first}" }
          - apiVersion: v1
            kind: ConfigMap
            metadata:
              name: client
              namespace: shop
              annotations: { config.kubernetes.io/depends-on: /namespaces/shop/ConfigMap/database }
  - sync_error: { stage: sync, code: 2009, message: database }
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }

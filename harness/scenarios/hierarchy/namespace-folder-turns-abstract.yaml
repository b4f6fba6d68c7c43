name: namespace-folder-turns-abstract
description: When a folder loses its Namespace and gains one beneath it, the old one is pruned and its objects move down.
tags: [hierarchy]
requires: [controllers]
steps:
  - commit:
      repo: second
      write:
        system/repo.yaml: { apiVersion: configmanagement.gke.io/v1, kind: Repo, metadata: { name: repo }, spec: { version: 1.0.0 } }
        namespaces/retail/namespace.yaml: &retail { apiVersion: v1, kind: Namespace, metadata: { name: retail } }
        namespaces/retail/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: retail } }
  - commit:
      repo: second
      remove: [namespaces/retail/namespace.yaml]
      write:
        namespaces/retail/shop/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: *retail
  - synced: { sync: second }

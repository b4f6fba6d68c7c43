name: folder-limits-what-is-synced
description: Only the named folder is synced, and a change of folder prunes what the old one held.
tags: [source]
steps:
  - commit:
      repo: second
      write:
        blue/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: blue, namespace: shop } }
        green/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: green, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none, dir: blue }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: blue, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: green, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none, dir: green }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: green, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: blue, namespace: shop } }

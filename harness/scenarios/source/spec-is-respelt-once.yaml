name: spec-is-respelt-once
description: The manager rewrites a new sync's durations as Go writes them, which makes a second generation.
tags: [source]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, auth: none }
        override: { apiServerTimeout: 90s }
  - synced: { sync: second }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system, generation: 2 }
      spec: { git: { period: 0s }, override: { apiServerTimeout: 1m30s } }

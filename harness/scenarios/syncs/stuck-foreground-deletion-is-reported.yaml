name: stuck-foreground-deletion-is-reported
description: >-
  A deletion that outlasts the reconcile timeout is reported in a condition, and still ends when the object goes.
tags: [syncs]
steps:
  - commit:
      repo: second
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, finalizers: [example.com/hold] }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata:
        name: second
        namespace: config-management-system
        annotations: { configsync.gke.io/deletion-propagation-policy: Foreground }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
        override: { reconcileTimeout: 1s }
  - synced: { sync: second }
  - delete:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status:
        conditions:
          - { type: ReconcilerFinalizerFailure, status: "True", reason: DestroyFailure, errors: [{ code: "2009" }] }
  - patch: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop, finalizers: null } }
  - gone:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }

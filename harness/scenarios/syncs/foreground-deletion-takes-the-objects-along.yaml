name: foreground-deletion-takes-the-objects-along
description: >-
  Deleting a sync with the Foreground policy deletes its objects and its inventory. Detached objects survive.
tags: [syncs]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        ledger.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ledger
            namespace: shop
            annotations: { client.lifecycle.config.k8s.io/deletion: detach }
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
  - synced: { sync: second }
  - in_order:
      - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
      - gone: &sync { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: { name: second, namespace: config-management-system } }
  - delete: *sync
  - gone: *sync
  - gone:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: second, namespace: config-management-system }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: ledger, namespace: shop } }

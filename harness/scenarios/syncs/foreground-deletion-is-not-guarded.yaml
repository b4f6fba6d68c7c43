name: foreground-deletion-is-not-guarded
description: The guard against removing all Namespaces does not apply to a sync's deletion.
tags: [syncs]
requires: [controllers]
steps:
  - commit:
      repo: second
      write:
        namespaces.yaml:
          - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
          - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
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
  - delete: &sync { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: { name: second, namespace: config-management-system } }
  - gone: *sync
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: team } }

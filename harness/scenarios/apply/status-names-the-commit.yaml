name: status-names-the-commit
description: Each stage of a clean status names the commit, and the inventory lists what it declared.
tags: [apply]
steps:
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: {}
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata:
        name: root-sync
        namespace: config-management-system
        finalizers: [configsync.gke.io/reconciler-manager, configsync.gke.io/reconciler]
      status:
        reconciler: root-reconciler
        lastSyncedCommit: ${repo.root.commit}
        source: { commit: "${repo.root.commit}", gitStatus: { branch: main, revision: HEAD, dir: . } }
        rendering: { commit: "${repo.root.commit}", message: Rendering skipped }
        sync: { commit: "${repo.root.commit}", errors: [] }
        conditions: [{ type: Syncing, status: "False", reason: Sync, message: Sync Completed }]
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      spec:
        resources: [{ group: "", kind: ConfigMap, namespace: shop, name: prices }]
      status:
        resourceStatuses: [{ name: prices, status: Current, strategy: Apply, actuation: Succeeded }]

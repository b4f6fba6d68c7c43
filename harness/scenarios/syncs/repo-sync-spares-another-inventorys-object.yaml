name: repo-sync-spares-another-inventorys-object
description: >-
  A RepoSync does not adopt an object that names another inventory, even if no sync manages it. A RootSync does.
tags: [syncs]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: prices, namespace: team, annotations: { config.k8s.io/owning-inventory: kpt-package } }
        data: { from: kpt }
  - commit:
      repo: team
      write:
        prices.yaml: &prices
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: team }
          data: { from: git }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec: { git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none } }
  - sync_error: { sync: team/repo-sync, stage: sync, code: 1060 }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { from: kpt } }
  - commit: { write: { prices.yaml: *prices } }
  - synced: {}
  - expect: *prices

name: root-sync-beats-repo-sync
description: >-
  A RootSync keeps an object that a RepoSync also declares. Only the RepoSync reports it, and it applies the rest.
tags: [syncs]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { from: root } }
  - synced: {}
  - never: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { from: team } }
  - commit:
      repo: team
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { from: team } }
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: team } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - sync_error: { sync: team/repo-sync, stage: sync, code: 1060 }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: team } }
  - synced: {}

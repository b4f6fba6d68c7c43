name: repo-sync-is-bound-by-rbac
description: A RepoSync can do nothing until its ServiceAccount is given a role, and then heals by itself.
tags: [syncs, smoke]
steps:
  - commit:
      repo: team
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec:
          git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - sync_error: { sync: team/repo-sync, stage: sync, message: forbidden }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
  - apply:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: { name: reconciler, namespace: team }
      roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
      subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }

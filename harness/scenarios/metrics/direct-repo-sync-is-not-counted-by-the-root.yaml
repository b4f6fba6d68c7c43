name: direct-repo-sync-is-not-counted-by-the-root
description: A RepoSync that is made directly counts its own objects, and is not among the root's.
tags: [metrics]
steps:
  - commit:
      repo: team
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: team/repo-sync }
  - metric: { sync: team/repo-sync, name: config_sync_declared_resources, equals: declared }
  - metric: { name: config_sync_declared_resources, equals: 2 }

name: repo-sync-stays-in-its-namespace
description: A RepoSync's commit is blocked if it names another namespace.
tags: [syncs]
steps:
  - commit:
      repo: team
      write:
        own.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: own, namespace: team } }
        foreign.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: foreign, namespace: shop } }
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
  - sync_error: { sync: team/repo-sync, stage: source, code: 1058 }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: own, namespace: team } }

name: kind-that-cannot-be-listed-holds-the-commit-back
description: Nothing of a commit is applied while the reconciler may not list one of its kinds.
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
      repo: team
      write:
        all.yaml:
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
          - { apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: { name: reader, namespace: team } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec: { git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none } }
  - sync_error: { sync: team/repo-sync, stage: sync, code: 2009, message: forbidden }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
  - commit:
      repo: team
      write: { all.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }

name: bad-branch-is-reported-on-its-own-sync
description: >-
  A RepoSync's bad branch shows in its own status and metrics, and not in those of the RootSync that declares it.
tags: [metrics]
steps:
  - commit:
      repo: team
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - commit:
      write:
        team.yaml:
          - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: RoleBinding
            metadata: { name: reconciler, namespace: team }
            roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
            subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
          - apiVersion: configsync.gke.io/v1beta1
            kind: RepoSync
            metadata: { name: repo-sync, namespace: team }
            spec:
              git: { repo: "${repo.team.url}", period: 200ms, auth: none, branch: nope }
  - sync_error: { sync: team/repo-sync, stage: source, code: 2004 }
  - metric: { sync: team/repo-sync, name: config_sync_reconciler_errors, labels: { component: source }, equals: 1 }
  - synced: {}
  - metric: { name: config_sync_reconciler_errors, equals: 0 }

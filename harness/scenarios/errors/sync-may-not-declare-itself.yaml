name: sync-may-not-declare-itself
description: Neither a RootSync nor a RepoSync may be in its own source.
tags: [errors]
steps:
  - commit:
      repo: team
      write:
        sync.yaml: { apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: { name: repo-sync, namespace: team } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec:
          git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - commit:
      write:
        sync.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RootSync
          metadata: { name: root-sync, namespace: config-management-system }
  - sync_error: { stage: source, code: 1069 }
  - sync_error: { sync: team/repo-sync, stage: source, code: 1069 }
  - commit: { remove: [sync.yaml] }
  - synced: {}

name: repo-sync-goes-with-its-namespace
description: A Namespace can be deleted with a RepoSync in it, although the reconciler loses its rights on the way.
tags: [syncs]
requires: [controllers]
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
      write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata:
        name: repo-sync
        namespace: team
        annotations: { configsync.gke.io/deletion-propagation-policy: Foreground }
      spec: { git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none } }
  - synced: { sync: team/repo-sync }
  - delete:
      - { apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: { name: reconciler, namespace: team } }
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
  - gone:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: ns-reconciler-team, namespace: config-management-system }

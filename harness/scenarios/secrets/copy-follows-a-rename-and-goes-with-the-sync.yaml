name: copy-follows-a-rename-and-goes-with-the-sync
description: Naming another Secret replaces the copy. Deleting the RepoSync removes it.
tags: [secrets]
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
      - { apiVersion: v1, kind: Secret, metadata: { name: old, namespace: team }, stringData: { username: a, token: b } }
      - { apiVersion: v1, kind: Secret, metadata: { name: new, namespace: team }, stringData: { username: a, token: c } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec:
          git:
            repo: "${repo.team.url}"
            branch: main
            period: 200ms
            auth: token
            secretRef: { name: old }
  - expect:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-old, namespace: config-management-system }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git:
          repo: "${repo.team.url}"
          branch: main
          period: 200ms
          auth: token
          secretRef: { name: new }
  - expect:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-new, namespace: config-management-system }
  - gone:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-old, namespace: config-management-system }
  - delete: { apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: { name: repo-sync, namespace: team } }
  - gone:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-new, namespace: config-management-system }

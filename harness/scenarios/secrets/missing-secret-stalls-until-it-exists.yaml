name: missing-secret-stalls-until-it-exists
description: A missing Secret stalls the sync, and creating it is enough. When it is deleted again, the copy stays.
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
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git:
          repo: "${repo.team.url}"
          branch: main
          period: 200ms
          auth: token
          secretRef: { name: login }
  - stalled: { sync: team/repo-sync, reason: Validation, message: Secret login not found }
  - apply:
      apiVersion: v1
      kind: Secret
      metadata: { name: login, namespace: team }
      stringData: { username: a, token: b }
  - synced: { sync: team/repo-sync }
  - delete: { apiVersion: v1, kind: Secret, metadata: { name: login, namespace: team } }
  - stalled: { sync: team/repo-sync, message: Secret login not found }
  - expect:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-login, namespace: config-management-system }

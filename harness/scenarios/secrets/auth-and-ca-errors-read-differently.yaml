name: auth-and-ca-errors-read-differently
description: A stall says whether it is the login's Secret or the authority's that lacks a key.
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
      - { apiVersion: v1, kind: Secret, metadata: { name: empty, namespace: team }, stringData: { other: x } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec:
          git:
            repo: "${repo.team.url}"
            branch: main
            period: 200ms
            auth: token
            secretRef: { name: empty }
  - stalled: { sync: team/repo-sync, reason: Validation, message: token }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git:
          repo: "${repo.team.url}"
          branch: main
          period: 200ms
          auth: none
          caCertSecretRef: { name: empty }
  - stalled: { sync: team/repo-sync, reason: Validation, message: caCertSecretRef }

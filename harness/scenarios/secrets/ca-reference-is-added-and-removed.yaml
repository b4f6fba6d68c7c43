name: ca-reference-is-added-and-removed
description: A private authority is trusted, and its Secret copied, only while the RepoSync refers to it.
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
      - { apiVersion: v1, kind: Secret, metadata: { name: ca, namespace: team }, stringData: { cert: "${git.ca}" } }
      - &trusting-nobody
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata: { name: repo-sync, namespace: team }
          spec:
            git: { repo: "${repo.team.https_url}", branch: main, period: 200ms, auth: none }
  - sync_error: { sync: team/repo-sync, code: 2004, message: certificate }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git:
          repo: "${repo.team.https_url}"
          branch: main
          period: 200ms
          auth: none
          caCertSecretRef: { name: ca }
  - synced: { sync: team/repo-sync }
  - expect:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-ca, namespace: config-management-system }
  - apply: *trusting-nobody
  - gone:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-ca, namespace: config-management-system }
  - sync_error: { sync: team/repo-sync, code: 2004, message: certificate }

name: update-reaches-the-copy
description: A RepoSync's Secret is copied to the system namespace, and the copy follows it.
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
      - { apiVersion: v1, kind: Secret, metadata: { name: login, namespace: team }, stringData: { username: "${git.username}", token: "${git.token}" } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec:
          git:
            repo: "${repo.team.private_url}"
            branch: main
            period: 200ms
            auth: token
            secretRef: { name: login }
  - synced: { sync: team/repo-sync }
  - expect:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ns-reconciler-team-login
        namespace: config-management-system
        labels: { configsync.gke.io/sync-kind: RepoSync, configsync.gke.io/sync-namespace: team }
      stringData: { token: "${git.token}" }
  - apply:
      apiVersion: v1
      kind: Secret
      metadata: { name: login, namespace: team }
      stringData: { username: someone, token: rotated }
  - expect:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-login, namespace: config-management-system }
      stringData: { token: rotated }

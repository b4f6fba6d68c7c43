name: copy-is-restored
description: A copy that is edited or deleted by hand is restored.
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
      - { apiVersion: v1, kind: Secret, metadata: { name: login, namespace: team }, stringData: { username: a, token: b } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec:
          git:
            repo: "${repo.team.url}"
            branch: main
            period: 200ms
            auth: token
            secretRef: { name: login }
  - expect: &copy { apiVersion: v1, kind: Secret, metadata: { name: ns-reconciler-team-login, namespace: config-management-system }, stringData: { token: b } }
  - apply:
      apiVersion: v1
      kind: Secret
      metadata: { name: ns-reconciler-team-login, namespace: config-management-system }
      stringData: { token: edited }
  - expect: *copy
  - delete: *copy
  - expect: *copy

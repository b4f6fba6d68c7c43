name: repo-sync-trusts-a-private-registry
description: A RepoSync's authority is copied for its reconciler, which cannot pull without it. The copy goes when the sync moves to git.
tags: [source, oci]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - image:
      name: config
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: authority, namespace: team }, stringData: { cert: "${registry.ca}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: oci
        oci: { image: "${registry.https_host}/config", period: 200ms, auth: none }
  - sync_error: { sync: team/repo-sync, stage: source, code: 2004, message: certificate }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        oci: { caCertSecretRef: { name: authority } }
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
  - expect: &copy { apiVersion: v1, kind: Secret, metadata: { name: ns-reconciler-team-authority, namespace: config-management-system } }
  - commit:
      repo: team
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: git
        oci: null
        git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: team/repo-sync }
  - gone: [*copy, { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }]

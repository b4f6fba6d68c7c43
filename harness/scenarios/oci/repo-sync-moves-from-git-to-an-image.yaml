name: repo-sync-moves-from-git-to-an-image
description: A RepoSync that is switched to an image prunes what git had. A source type whose block is missing stalls it.
tags: [source, oci]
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
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - image:
      name: config
      write:
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: team/repo-sync }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: oci
  - stalled: { sync: team/repo-sync, reason: Validation, message: spec.oci }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: null
        oci: { image: "${registry.host}/config", period: 200ms, auth: none }
  - synced: { sync: team/repo-sync }
    check: "!has(object.status.sync.gitStatus)"
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: team } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: git
  - stalled: { sync: team/repo-sync, reason: Validation, message: spec.git }

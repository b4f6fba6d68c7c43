name: unknown-revision-is-a-source-error
description: A revision that the repository lacks fails the fetch of a RootSync and of a RepoSync, and prunes nothing.
tags: [source, git]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - commit:
      repo: team
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - synced: { sync: team/repo-sync }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { revision: v9 }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { revision: "0123abcd0123abcd0123abcd0123abcd0123abcd" }
  - sync_error: { sync: second, stage: source, code: 2004 }
  - sync_error: { sync: team/repo-sync, stage: source, code: 2004 }
  - expect:
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { revision: null }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { revision: null }
  - synced: { sync: second }
  - synced: { sync: team/repo-sync }

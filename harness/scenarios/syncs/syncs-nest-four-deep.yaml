name: syncs-nest-four-deep
description: Syncs that declare syncs, all in one repository, each manage their own level and then leave it alone.
tags: [syncs]
steps:
  - commit: { repo: tree, write: { README.md: Each folder is a level. } }
  - commit:
      repo: tree
      write:
        one/two.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata: { name: two, namespace: team }
          spec: { git: { repo: "${repo.tree.url}", branch: main, dir: two, period: 200ms, auth: none } }
        two/three.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata: { name: three, namespace: team }
          spec: { git: { repo: "${repo.tree.url}", branch: main, dir: three, period: 200ms, auth: none } }
        three/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
        subjects:
          - { kind: ServiceAccount, name: ns-reconciler-team-two-3, namespace: config-management-system }
          - { kind: ServiceAccount, name: ns-reconciler-team-three-5, namespace: config-management-system }
  - commit:
      write:
        one.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RootSync
          metadata: { name: one, namespace: config-management-system }
          spec:
            sourceFormat: unstructured
            git: { repo: "${repo.tree.url}", branch: main, dir: one, period: 200ms, auth: none }
  - synced: { sync: team/three }
  - synced: { sync: team/two }
  - synced: { sync: one }
  - synced: {}
  - expect: &levels
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata:
          name: one
          namespace: config-management-system
          annotations: { configsync.gke.io/manager: ":root" }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: two, namespace: team, annotations: { configsync.gke.io/manager: ":root_one" } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: three, namespace: team, annotations: { configsync.gke.io/manager: team_two } }
    save: { generations: "objects.map(it, it.metadata.generation)" }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: team, annotations: { configsync.gke.io/manager: team_three } }
  - expect: *levels
    check: objects.map(it, it.metadata.generation) == vars.generations
    for: 1s

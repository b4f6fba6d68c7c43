name: orphans-are-adopted-by-several-syncs
description: The objects of a deleted sync are shared out among RootSyncs and RepoSyncs, and none is made anew.
tags: [syncs]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects:
          - { kind: ServiceAccount, name: ns-reconciler-team-c-1, namespace: config-management-system }
          - { kind: ServiceAccount, name: ns-reconciler-team-d-1, namespace: config-management-system }
  - commit:
      repo: split
      write:
        a/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
        b/stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: team } }
        c/hours.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: hours, namespace: team } }
        d/staff.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: staff, namespace: team } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: whole, namespace: config-management-system }
      spec: { sourceFormat: unstructured, git: { repo: "${repo.split.url}", branch: main, period: 200ms, auth: none } }
  - synced: { sync: whole }
  - never: { gone: { apiVersion: v1, kind: ConfigMap, metadata: { namespace: team } } }
  - delete:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: whole, namespace: config-management-system }
  - gone:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: whole, namespace: config-management-system }
  - apply:
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: a, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.split.url}", branch: main, dir: a, period: 200ms, auth: none }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: b, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.split.url}", branch: main, dir: b, period: 200ms, auth: none }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: c, namespace: team }
        spec: { git: { repo: "${repo.split.url}", branch: main, dir: c, period: 200ms, auth: none } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: d, namespace: team }
        spec: { git: { repo: "${repo.split.url}", branch: main, dir: d, period: 200ms, auth: none } }
  - synced: { sync: a }
  - synced: { sync: b }
  - synced: { sync: team/c }
  - synced: { sync: team/d }
  - expect:
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: prices, namespace: team, annotations: { configsync.gke.io/manager: ":root_a" } }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: stock, namespace: team, annotations: { configsync.gke.io/manager: ":root_b" } }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: hours, namespace: team, annotations: { configsync.gke.io/manager: team_c } }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: staff, namespace: team, annotations: { configsync.gke.io/manager: team_d } }

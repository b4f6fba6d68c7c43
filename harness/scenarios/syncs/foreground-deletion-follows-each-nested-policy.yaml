name: foreground-deletion-follows-each-nested-policy
description: >-
  A RootSync that is deleted in the foreground deletes its RepoSyncs. Each treats its own objects by its own policy.
tags: [syncs]
steps:
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: team } }
  - commit:
      repo: tree
      write:
        root/access.yaml:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: { name: reconciler, namespace: team }
          roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
          subjects:
            - { kind: ServiceAccount, name: ns-reconciler-team-tidy-4, namespace: config-management-system }
            - { kind: ServiceAccount, name: ns-reconciler-team-lax-3, namespace: config-management-system }
        root/tidy.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata:
            name: tidy
            namespace: team
            annotations:
              configsync.gke.io/deletion-propagation-policy: Foreground
              config.kubernetes.io/depends-on: &access rbac.authorization.k8s.io/namespaces/team/RoleBinding/reconciler
          spec: { git: { repo: "${repo.tree.url}", branch: main, dir: tidy, period: 200ms, auth: none } }
        root/lax.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata:
            name: lax
            namespace: team
            annotations:
              configsync.gke.io/deletion-propagation-policy: Orphan
              config.kubernetes.io/depends-on: *access
          spec: { git: { repo: "${repo.tree.url}", branch: main, dir: lax, period: 200ms, auth: none } }
        tidy/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
        lax/stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: team } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata:
        name: second
        namespace: config-management-system
        annotations: { configsync.gke.io/deletion-propagation-policy: Foreground }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.tree.url}", branch: main, dir: root, period: 200ms, auth: none }
  - synced: { sync: team/tidy }
  - synced: { sync: team/lax }
  - synced: { sync: second }
  - in_order:
      - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
      - gone: { apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: { name: tidy, namespace: team } }
      - gone:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: { name: reconciler, namespace: team }
      - gone:
          apiVersion: configsync.gke.io/v1beta1
          kind: RootSync
          metadata: { name: second, namespace: config-management-system }
  - delete:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
  - gone:
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
      - { apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: { name: lax, namespace: team } }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: stock, namespace: team, annotations: { configsync.gke.io/manager: null } }

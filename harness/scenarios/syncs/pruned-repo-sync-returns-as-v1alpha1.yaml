name: pruned-repo-sync-returns-as-v1alpha1
description: >-
  A RepoSync that leaves the root's repository takes its ServiceAccount and inventory along. It can be declared again in
  the older version of the API.
tags: [syncs]
steps:
  - commit:
      repo: team
      write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } } }
  - commit:
      write:
        team.yaml:
          - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: RoleBinding
            metadata: { name: reconciler, namespace: team }
            roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
            subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
        sync.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata: { name: repo-sync, namespace: team }
          spec: &spec { git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none } }
  - synced: { sync: team/repo-sync }
  - expect: &made
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: ns-reconciler-team, namespace: config-management-system }
      - { apiVersion: kpt.dev/v1alpha1, kind: ResourceGroup, metadata: { name: repo-sync, namespace: team } }
  - commit: { remove: [sync.yaml] }
  - gone: { apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: { name: repo-sync, namespace: team } }
  - gone: *made
  - commit:
      write:
        sync.yaml:
          apiVersion: configsync.gke.io/v1alpha1
          kind: RepoSync
          metadata: { name: repo-sync, namespace: team }
          spec: *spec
  - synced: { sync: team/repo-sync }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: team, annotations: { configsync.gke.io/manager: team } }

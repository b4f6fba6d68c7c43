name: declared-repo-sync-moves-from-git-to-an-image
description: A commit to the root repository switches the RepoSync that it declares to an image.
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
  - commit:
      write:
        team.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata: { name: repo-sync, namespace: team }
          spec:
            git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - synced: {}
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }
  - commit:
      write:
        team.yaml:
          apiVersion: configsync.gke.io/v1beta1
          kind: RepoSync
          metadata: { name: repo-sync, namespace: team }
          spec:
            sourceType: oci
            oci: { image: "${registry.host}/config", period: 200ms, auth: none }
  - synced: {}
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: team } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }

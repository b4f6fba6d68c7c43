name: repo-sync-selects-by-cluster
description: A RepoSync may use both cluster selectors, though Clusters are cluster-scoped, and no namespace selector.
tags: [selectors]
steps:
  - cluster_name: eu-1
  - commit:
      repo: team
      write:
        registry.yaml:
          - { apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: { name: eu-1, labels: { tier: live } } }
          - { apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: { name: lab, labels: { tier: trial } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: ClusterSelector
            metadata: { name: live }
            spec: { selector: { matchLabels: { tier: live } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: ClusterSelector
            metadata: { name: trial }
            spec: { selector: { matchExpressions: [{ key: tier, operator: In, values: [trial] }] } }
        objects.yaml:
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: by-name, annotations: { configsync.gke.io/cluster-name-selector: eu-1 } } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: by-label, annotations: { configmanagement.gke.io/cluster-selector: live } } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: other-name, annotations: { configsync.gke.io/cluster-name-selector: lab } } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: other-label, annotations: { configmanagement.gke.io/cluster-selector: trial } } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec:
          git: { repo: "${repo.team.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: team/repo-sync }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { namespace: team, labels: { app.kubernetes.io/managed-by: configmanagement.gke.io } }
      exactly: [by-label, by-name]
  - metric: { sync: team/repo-sync, name: config_sync_declared_resources, equals: declared }
  - commit:
      repo: team
      write:
        objects.yaml:
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: by-name, annotations: { configsync.gke.io/cluster-name-selector: lab } } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: by-label, annotations: { configmanagement.gke.io/cluster-selector: live } } }
  - synced: { sync: team/repo-sync }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: by-name, namespace: team } }
  - commit:
      repo: team
      write:
        selector.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: NamespaceSelector
          metadata: { name: retail }
          spec: { selector: { matchLabels: { line: retail } } }
  - sync_error: { sync: team/repo-sync, stage: source, code: 1058 }

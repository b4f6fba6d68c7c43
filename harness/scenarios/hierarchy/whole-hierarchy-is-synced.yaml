name: whole-hierarchy-is-synced
description: A company with all four top folders gets its roles, its inherited objects and only its own selected ones.
tags: [hierarchy]
steps:
  - commit:
      repo: second
      write:
        system/repo.yaml: { apiVersion: configmanagement.gke.io/v1, kind: Repo, metadata: { name: repo }, spec: { version: 1.0.0 } }
        system/modes.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: HierarchyConfig
          metadata: { name: modes }
          spec: { resources: [{ group: rbac.authorization.k8s.io, kinds: [RoleBinding], hierarchyMode: inherit }] }
        clusterregistry/live.yaml:
          apiVersion: configmanagement.gke.io/v1
          kind: ClusterSelector
          metadata: { name: live }
          spec: { selector: { matchLabels: { tier: live } } }
        cluster/roles.yaml:
          - &auditor { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: auditor } }
          - apiVersion: rbac.authorization.k8s.io/v1
            kind: ClusterRole
            metadata: { name: on-call, annotations: { configmanagement.gke.io/cluster-selector: live } }
        namespaces/auditors.yaml:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: { name: auditors }
          roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: auditor }
        namespaces/retail/quota.yaml: { apiVersion: v1, kind: ResourceQuota, metadata: { name: quota }, spec: { hard: { pods: "5" } } }
        namespaces/retail/shop/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
        namespaces/retail/shop/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
        namespaces/retail/kiosk/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: kiosk } }
        namespaces/office/namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: office } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - expect:
      - *auditor
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
      - { apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: { name: auditors, namespace: shop } }
      - { apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: { name: auditors, namespace: office } }
      - { apiVersion: v1, kind: ResourceQuota, metadata: { name: quota, namespace: kiosk }, spec: { hard: { pods: "5" } } }
  - gone:
      - { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: on-call } }
      - { apiVersion: v1, kind: ResourceQuota, metadata: { name: quota, namespace: office } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: kiosk } }
  - metric: { sync: second, name: config_sync_declared_resources, equals: 10 }
  - metric: { sync: second, name: config_sync_declared_resources, equals: declared }

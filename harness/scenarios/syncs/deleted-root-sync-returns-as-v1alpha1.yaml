name: deleted-root-sync-returns-as-v1alpha1
description: >-
  What was made for a RootSync goes with it, and is made again for one of that name in the older version of the API,
  whose rollout then ends.
tags: [syncs]
steps:
  - commit:
      repo: second
      write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: &spec
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - expect: &made
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: root-reconciler-second, namespace: config-management-system }
      - apiVersion: kpt.dev/v1alpha1
        kind: ResourceGroup
        metadata: { name: second, namespace: config-management-system }
  - delete:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
  - gone:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
  - gone: *made
  - gone:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: root-reconciler-second, namespace: config-management-system }
  - gone:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      subjects: [{ name: root-reconciler-second }]
  - apply:
      apiVersion: configsync.gke.io/v1alpha1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: *spec
  - synced: { sync: second }
  - expect: *made
  - expect:
      apiVersion: configsync.gke.io/v1alpha1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status: { conditions: [{ type: Reconciling, status: "False" }] }

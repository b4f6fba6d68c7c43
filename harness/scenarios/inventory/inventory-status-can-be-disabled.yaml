name: inventory-status-can-be-disabled
description: With statusMode disabled the inventory has no statuses. A folder may have a leading slash.
tags: [inventory]
steps:
  - commit:
      repo: second
      write:
        eu/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, dir: /eu, period: 200ms, auth: none }
        override: { statusMode: disabled }
  - synced: { sync: second }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: second, namespace: config-management-system, annotations: { configsync.gke.io/status: disabled } }
      spec: { resources: [{ kind: ConfigMap, name: prices }] }
      status: { resourceStatuses: [] }

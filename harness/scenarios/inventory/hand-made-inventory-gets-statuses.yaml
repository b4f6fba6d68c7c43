name: hand-made-inventory-gets-statuses
description: >-
  A ResourceGroup with Config Sync's label gets the health, commit and owner of each member and subgroup, once its
  status names its generation. Statuses that are removed come back, and then nothing more is written.
tags: [inventory]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ours
          namespace: shop
          annotations: { config.k8s.io/owning-inventory: shelf, configmanagement.gke.io/token: "1234567890" }
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: theirs, namespace: shop, annotations: { config.k8s.io/owning-inventory: another } }
      - { apiVersion: kpt.dev/v1alpha1, kind: ResourceGroup, metadata: { name: drawer, namespace: shop }, spec: {} }
      - apiVersion: kpt.dev/v1alpha1
        kind: ResourceGroup
        metadata:
          name: shelf
          namespace: shop
          labels: { app.kubernetes.io/managed-by: configmanagement.gke.io, cli-utils.sigs.k8s.io/inventory-id: shelf }
        spec:
          subgroups: [{ namespace: shop, name: drawer }]
          resources:
            - { group: "", kind: ConfigMap, namespace: shop, name: ours }
            - { group: "", kind: ConfigMap, namespace: shop, name: theirs }
            - { group: "", kind: ConfigMap, namespace: shop, name: missing }
  - set_status:
      - apiVersion: kpt.dev/v1alpha1
        kind: ResourceGroup
        metadata: { name: drawer, namespace: shop }
        status: { observedGeneration: 1 }
      - apiVersion: kpt.dev/v1alpha1
        kind: ResourceGroup
        metadata: { name: shelf, namespace: shop }
        status: { observedGeneration: 1 }
  - expect: &judged
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: shelf, namespace: shop }
      status:
        conditions: [{ type: Reconciling, status: "False" }, { type: Stalled, status: "False" }]
        subgroupStatuses: [{ name: drawer, status: Current, conditions: [{ status: Unknown, reason: Unknown }] }]
        resourceStatuses:
          - { name: ours, status: Current, sourceHash: "1234567", conditions: [] }
          - { name: theirs, status: Current, conditions: [{ type: OwnershipOverlap, status: "True", reason: Overlap }] }
          - { name: missing, status: NotFound }
  - set_status:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: shelf, namespace: shop }
      status: { resourceStatuses: null }
  - expect: *judged
    save: { version: object.metadata.resourceVersion }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: shelf, namespace: shop, resourceVersion: "${vars.version}" }
    for: 1s

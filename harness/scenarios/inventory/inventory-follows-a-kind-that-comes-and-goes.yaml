name: inventory-follows-a-kind-that-comes-and-goes
description: >-
  A member whose kind is not served is not found. It is current once it and its CRD exist, and not found again when the
  CRD goes.
tags: [inventory]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
      - apiVersion: kpt.dev/v1alpha1
        kind: ResourceGroup
        metadata: { name: shelf, namespace: shop, labels: { app.kubernetes.io/managed-by: configmanagement.gke.io } }
        spec: { resources: [{ group: acme.com, kind: Anvil, namespace: shop, name: hot }] }
  - set_status:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: shelf, namespace: shop }
      status: { observedGeneration: 1 }
  - expect: &missing
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: shelf, namespace: shop }
      status: { resourceStatuses: [{ name: hot, status: NotFound }] }
  - apply:
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: { name: anvils.acme.com }
        spec:
          group: acme.com
          scope: Namespaced
          names: { kind: Anvil, plural: anvils }
          versions:
            - name: v1
              served: true
              storage: true
              schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
      - { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: hot, namespace: shop } }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: shelf, namespace: shop }
      status: { resourceStatuses: [{ name: hot, status: Current }] }
  - delete: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - expect: *missing

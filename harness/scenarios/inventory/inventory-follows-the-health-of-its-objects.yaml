name: inventory-follows-the-health-of-its-objects
description: >-
  An object that fails after it was synced stalls its inventory and raises the readiness gauge, with no commit.
tags: [inventory]
steps:
  - apply:
      apiVersion: apiextensions.k8s.io/v1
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
            subresources: { status: {} }
            schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
  - commit:
      write: { anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: hot, namespace: shop } } }
  - synced: {}
  - set_status:
      apiVersion: acme.com/v1
      kind: Anvil
      metadata: { name: hot, namespace: shop }
      status: { conditions: [{ type: Stalled, status: "True", reason: Cracked }] }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      status:
        conditions: [{ type: Stalled, status: "True", reason: ComponentFailed }]
        resourceStatuses:
          - name: hot
            status: Failed
            actuation: Succeeded
            reconcile: Failed
            conditions: [{ type: Stalled, status: "True" }]
  - metric: { name: config_sync_pipeline_error_observed, labels: { component: readiness }, equals: 1 }
  - metric: { name: config_sync_ready_resource_count, equals: 3 }
  - set_status:
      apiVersion: acme.com/v1
      kind: Anvil
      metadata: { name: hot, namespace: shop }
      status: { conditions: [] }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      status:
        conditions: [{ type: Stalled, status: "False" }]
        resourceStatuses: [{ name: hot, status: Current, reconcile: Succeeded }]

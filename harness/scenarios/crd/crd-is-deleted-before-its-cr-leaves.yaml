name: crd-is-deleted-before-its-cr-leaves
description: When a CRD from elsewhere is deleted, its CR is a conflict. A commit that removes the CR syncs cleanly.
tags: [crd]
explore_without: [restarts] # a new reconciler takes the vanished kind for an unknown one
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
            schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
  - synced: {}
  - delete: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - sync_error: { stage: sync, code: 2008 }
  - metric: { name: config_sync_resource_conflicts_total, at_least: 1 }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      status: { resourceStatuses: [{ kind: Anvil, name: a, status: NotFound }] }
  - commit: { remove: [anvil.yaml] }
  - synced: {}

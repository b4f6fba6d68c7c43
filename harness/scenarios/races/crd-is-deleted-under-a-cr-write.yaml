name: crd-is-deleted-under-a-cr-write
description: A CR's write that arrives after its CRD has been deleted fails the apply, until the CR leaves the source.
tags: [races, crd]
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
  - hold: { id: write, verb: write, resource: anvils }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
  - reached: write
  - delete: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - gone: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - release: write
  - sync_error: { stage: sync, code: 2009, message: Anvil }
  - commit: { remove: [anvil.yaml] }
  - synced: {}

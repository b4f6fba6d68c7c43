name: crd-is-deleted-under-a-cr-delete
description: A CR's deletion that arrives after its CRD has been deleted counts as done.
tags: [races, crd]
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
  - hold: { id: prune, verb: delete, resource: anvils }
  - commit: { remove: [anvil.yaml] }
  - reached: prune
  - delete: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - gone: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - release: prune
  - synced: {}

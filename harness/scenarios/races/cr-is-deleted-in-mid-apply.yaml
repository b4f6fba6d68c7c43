name: cr-is-deleted-in-mid-apply
description: A CR that is deleted by hand after its own write, while the rest of the apply is held, comes back.
tags: [races, crd]
steps:
  # Not in the commit: Config Sync can miss that the kind of a new CRD is served, and then waits out its reconcileTimeout.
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
  - hold: { id: rest, verb: write, resource: configmaps, name: last }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
        last.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: last
            namespace: shop
            annotations: { config.kubernetes.io/depends-on: acme.com/namespaces/shop/Anvil/a }
  - reached: rest
  - delete: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop } }
  - gone: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop } }
  - release: rest
  - synced: {}
  - expect: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }

name: cr-is-seen-though-its-new-kind-was-not-found
description: An API server may lag behind a CRD that is established. The sync of a CR in the same commit still ends.
tags: [races, crd]
explore_without: [errors, restarts] # a second attempt lists the kind before it writes, which the fault prevents
known_difference:
  fails_with: condition Syncing
  because: >-
    Config Sync's applier stops watching a kind that is not found, until its CRD changes again. If the CRD was already
    established, it never sees the CR, and waits for it until reconcileTimeout.
steps:
  - fault: { id: lag, verb: read, resource: anvils, status: 404 }
  - commit:
      write:
        anvil.yaml: &anvil { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
        crd.yaml:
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
  - expect: *anvil
  - release: lag
  - synced: { timeout: 30s }

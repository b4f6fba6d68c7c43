name: crs-of-two-versions-are-synced
description: CRs of one kind may be declared in different versions. Each is updated and repaired in its own.
tags: [crd]
steps:
  - commit:
      write:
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
              - name: v2
                served: true
                storage: false
                schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
        anvils.yaml:
          - { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: old, namespace: shop }, lbs: 10 }
          - { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: new, namespace: shop }, lbs: 20 }
  - synced: {}
  - commit:
      write:
        anvils.yaml:
          - { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: old, namespace: shop }, lbs: 11 }
          - { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: new, namespace: shop }, lbs: 21 }
  - synced: {}
  - expect: &both
      - apiVersion: acme.com/v1
        kind: Anvil
        metadata: { name: old, namespace: shop, labels: { configsync.gke.io/declared-version: v1 } }
        lbs: 11
      - apiVersion: acme.com/v2
        kind: Anvil
        metadata: { name: new, namespace: shop, labels: { configsync.gke.io/declared-version: v2 } }
        lbs: 21
  - patch:
      - { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: old, namespace: shop }, lbs: 0 }
      - { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: new, namespace: shop }, lbs: 0 }
  - expect: *both

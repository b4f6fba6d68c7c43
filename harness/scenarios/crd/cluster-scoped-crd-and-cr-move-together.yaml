name: cluster-scoped-crd-and-cr-move-together
description: A cluster-scoped CRD and its CR are added, upgraded to a new version and removed, each in one commit.
tags: [crd]
steps:
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a }, spec: { lbs: 10 } }
        crd.yaml:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: { name: anvils.acme.com }
          spec:
            group: acme.com
            scope: Cluster
            names: { kind: Anvil, plural: anvils }
            versions:
              - name: v1
                served: true
                storage: true
                schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
  - synced: {}
  - expect: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a }, spec: { lbs: 10 } }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: a }, spec: { kg: 5 } }
        crd.yaml:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: { name: anvils.acme.com }
          spec:
            group: acme.com
            scope: Cluster
            names: { kind: Anvil, plural: anvils }
            versions:
              - name: v1
                served: true
                storage: false
                schema: &any { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
              - { name: v2, served: true, storage: true, schema: *any }
  - synced: {}
  - expect: { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: a }, spec: { kg: 5 } }
  - commit: { remove: [anvil.yaml, crd.yaml] }
  - synced: {}
  - gone: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }

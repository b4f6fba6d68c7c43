name: namespaced-crd-and-cr-move-together
description: >-
  A namespaced CRD and its CR are added, upgraded to a new version and removed, each in one commit, with no error.
tags: [crd, smoke]
explore_without: [errors] # it forbids any error in the status
steps:
  - never:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      status: { sync: { errors: [{}] } }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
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
  - synced: {}
  - expect: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { kg: 5 } }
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
                storage: false
                schema: &any { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
              - { name: v2, served: true, storage: true, schema: *any }
  - synced: {}
  - expect: { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { kg: 5 } }
  - in_order:
      - gone: { apiVersion: acme.com/v2, kind: Anvil, metadata: { name: a, namespace: shop } }
      - { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com }, status: { conditions: [{ type: Terminating }] } }
  - commit: { remove: [anvil.yaml, crd.yaml] }
  - synced: {}
  - gone: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }

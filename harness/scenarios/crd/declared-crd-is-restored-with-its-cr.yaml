name: declared-crd-is-restored-with-its-cr
description: When a CRD that the repository holds is deleted by hand, it comes back, and so does its CR.
tags: [crd]
steps:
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
  - apply: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { original: true } }
  - delete: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - expect:
      apiVersion: acme.com/v1
      kind: Anvil
      metadata: { name: a, namespace: shop }
      spec: { lbs: 10, original: null }
  # Config Sync may keep a stale conflict in its status until the next commit.
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 20 } }
  - synced: {}

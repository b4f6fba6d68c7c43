name: crd-leaves-before-its-cr
description: >-
  A commit that removes a CRD and keeps its CR is refused, and both stay. Restoring the CRD clears the error.
tags: [crd]
steps:
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
        crd.yaml: &crd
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
  - never: { gone: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop } } }
  - commit: { remove: [crd.yaml] }
  - sync_error: { stage: source, code: 1047 }
  - expect: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - commit: { write: { crd.yaml: *crd } }
  - synced: {}

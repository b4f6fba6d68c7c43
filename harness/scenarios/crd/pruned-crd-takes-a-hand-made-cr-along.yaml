name: pruned-crd-takes-a-hand-made-cr-along
description: A CRD that leaves the repository is deleted although a CR that no source declares still uses it.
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
  - synced: {}
  - apply: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: by-hand, namespace: default } }
  - commit: { remove: [crd.yaml] }
  - gone: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - gone: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: by-hand, namespace: default } }
  - synced: {}

name: crd-may-outgrow-an-annotation
description: A CRD of more than 256 KiB, which no client-side apply could record, is applied and updated.
tags: [crd]
steps:
  - script: printf 'heavy %.0s' {1..5000}
    save: { words: stdout }
  - commit:
      write:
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
                schema:
                  openAPIV3Schema:
                    type: object
                    properties:
                      a: &field { type: string, description: "${vars.words}${vars.words}${vars.words}" }
                      b: *field
                      c: *field
                      d: *field
  - synced: {}
  - commit: { write: { crd.yaml: { <<: *crd, metadata: { name: anvils.acme.com, labels: { size: large } } } } }
  - synced: {}
  - expect:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: { name: anvils.acme.com, labels: { size: large } }
    check: 4 * size(object.spec.versions[0].schema.openAPIV3Schema.properties.d.description) > 256 * 1024

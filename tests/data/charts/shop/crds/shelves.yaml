# A comment, and an empty document.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shelves.$NS.acme.com
spec:
  group: $NS.acme.com
  scope: Namespaced
  names: { kind: Shelf, plural: shelves }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, properties: { width: { type: integer } } }

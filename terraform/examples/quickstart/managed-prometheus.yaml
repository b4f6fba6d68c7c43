# As much of Managed Prometheus as the example needs: the kind, and its one object.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorconfigs.monitoring.googleapis.com
spec:
  group: monitoring.googleapis.com
  scope: Namespaced
  names: { kind: OperatorConfig, plural: operatorconfigs }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
---
apiVersion: v1
kind: Namespace
metadata:
  name: gmp-public
---
apiVersion: monitoring.googleapis.com/v1
kind: OperatorConfig
metadata:
  name: config
  namespace: gmp-public

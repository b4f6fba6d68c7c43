# What others made before Terraform ran.
apiVersion: v1
kind: Namespace
metadata: { name: vendor }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: vendor, labels: { legacy: "yes" } }
spec:
  replicas: 2
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers:
        - { name: app, image: "app:1", env: [{ name: A, value: a }, { name: B, value: b }] }
---
apiVersion: v1
kind: Secret
metadata: { name: licence, namespace: vendor }
data: { key: dHJpYWw=, seats: NQ== }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: operatorconfigs.monitoring.googleapis.com }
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
apiVersion: monitoring.googleapis.com/v1
kind: OperatorConfig
metadata: { name: config, namespace: vendor }
collection: { compression: gzip }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: repo-sync, namespace: vendor }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
subjects: [{ kind: ServiceAccount, namespace: config-management-system, name: ns-reconciler-vendor }]

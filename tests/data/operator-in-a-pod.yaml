setup:
  - apply: { file: orders.yaml }
  - apply:
      - { apiVersion: v1, kind: ServiceAccount, metadata: &operator { name: operator, namespace: default } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: { name: operator }
        roleRef: { kind: ClusterRole, name: cluster-admin }
        subjects: [{ <<: *operator, kind: ServiceAccount }]
      - apiVersion: apps/v1
        kind: Deployment
        metadata: *operator
        spec:
          selector: { matchLabels: &labels { app: operator } }
          template:
            metadata: { labels: *labels }
            spec:
              serviceAccountName: operator
              containers: [{ name: operator, image: IMAGE, command: [operator] }]
controllers:
  - { name: operator, deployment: default/operator }

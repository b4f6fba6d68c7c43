apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Namespace, metadata: { name: config-management-system } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: config-management-monitoring } }
  - { apiVersion: v1, kind: ServiceAccount, metadata: { name: engine, namespace: config-management-monitoring } }
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: { name: engine }
    roleRef: { kind: ClusterRole, name: cluster-admin }
    subjects: [{ kind: ServiceAccount, name: engine, namespace: config-management-monitoring }]
  - apiVersion: v1
    kind: Service
    metadata: { name: otel-collector, namespace: config-management-monitoring }
    spec: { selector: &labels { component: otel-collector }, ports: [{ port: 8675 }] }
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: otel-collector, namespace: config-management-monitoring }
    spec:
      selector: { matchLabels: *labels }
      template:
        metadata: { labels: *labels }
        spec:
          serviceAccountName: engine
          containers:
            - name: otel-collector
              image: IMAGE
              command: [kubesync, engine, --in-cluster, --work-dir=/tmp/engine, "--metrics-address=0.0.0.0:8675"]
              readinessProbe: { tcpSocket: { port: 8675 }, periodSeconds: 1 }

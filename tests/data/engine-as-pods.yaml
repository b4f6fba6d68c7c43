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
    kind: ConfigMap
    metadata: { name: engine, namespace: config-management-monitoring }
    data:
      kubeconfig: |
        current-context: pod
        contexts: [{ name: pod, context: { cluster: pod, user: pod } }]
        clusters:
          - name: pod
            cluster: { server: "https://10.96.0.1", certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt }
        users: [{ name: pod, user: { tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token } }]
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
          volumes: [{ name: config, configMap: { name: engine } }]
          containers:
            - name: otel-collector
              image: IMAGE
              command: [kubesync, engine, --kubeconfig=/config/kubeconfig, --work-dir=/tmp/engine, "--metrics-address=0.0.0.0:8675"]
              volumeMounts: [{ name: config, mountPath: /config }]
              readinessProbe: { tcpSocket: { port: 8675 }, periodSeconds: 1 }

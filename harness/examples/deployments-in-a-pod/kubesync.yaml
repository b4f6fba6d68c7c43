# kube-controller-manager's Deployment controller, in a pod that uses its in-cluster settings.
engine: none
setup:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: controllers } }
      - { apiVersion: v1, kind: ServiceAccount, metadata: { name: deployments, namespace: controllers } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: { name: deployments }
        roleRef: { kind: ClusterRole, name: cluster-admin }
        subjects: [{ kind: ServiceAccount, name: deployments, namespace: controllers }]
      # Not a Deployment, which it would have to start itself.
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: { name: deployments, namespace: controllers }
        spec:
          selector: { matchLabels: &labels { app: deployments } }
          template:
            metadata: { labels: *labels }
            spec:
              serviceAccountName: deployments
              containers:
                - name: deployments
                  image: ${vars.image}
                  command:
                    - kube-controller-manager
                    - --controllers=deployment
                    - --leader-elect=false
                    - --authorization-always-allow-paths=/metrics
                  readinessProbe: { tcpSocket: { port: 10257 }, periodSeconds: 1 }
controllers:
  - name: deployments
    pods: { namespace: controllers, labels: *labels }
    metrics: https://pod:10257/metrics

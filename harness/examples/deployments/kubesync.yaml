# kube-controller-manager's Deployment controller, alone. The local cluster's own controllers leave Deployments be.
engine: none
controllers:
  - name: deployments
    command:
      - kube-controller-manager
      - --kubeconfig=${kubeconfig}
      - --controllers=deployment
      - --leader-elect=false
      - --bind-address=127.0.0.1
      - --secure-port=${port}
      - --authorization-always-allow-paths=/metrics
    metrics: https://127.0.0.1:${port}/metrics

name: repo-sync-logs-in-to-a-private-chart-repository
description: A RepoSync is refused a private chart repository until it trusts the authority, and then until it logs in.
tags: [source, helm]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - chart:
      name: till
      version: 1.0.0
      write:
        templates/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: authority, namespace: team }, stringData: { cert: "${registry.ca}" } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: login, namespace: team }, stringData: { username: "${registry.username}", password: "${registry.password}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: helm
        helm:
          repo: "https://${registry.private_host}/charts"
          chart: till
          period: 500ms
          auth: none
          version: 1.0.0
  - sync_error: { sync: team/repo-sync, stage: source, code: 2004, message: certificate }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        helm: { caCertSecretRef: { name: authority } }
  - sync_error: { sync: team/repo-sync, stage: source, code: 2004, message: Unauthorized }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        helm: { auth: token, secretRef: { name: login } }
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }

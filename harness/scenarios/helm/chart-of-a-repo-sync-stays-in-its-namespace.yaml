name: chart-of-a-repo-sync-stays-in-its-namespace
description: A RepoSync's release is in its own namespace, and may hold nothing that is cluster-scoped.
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
        templates/role.yaml: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: till } }
  - chart:
      name: till
      version: 1.1.0
      write:
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
          data:
            release: "{{ .Release.Namespace }}"
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: helm
        helm: { repo: "http://${registry.host}/charts", chart: till, period: 500ms, auth: none, version: 1.0.0 }
  - sync_error: { sync: team/repo-sync, stage: source, code: 1058 }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        helm: { version: 1.1.0 }
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { release: team } }

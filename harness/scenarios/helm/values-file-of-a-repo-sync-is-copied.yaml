name: values-file-of-a-repo-sync-is-copied
description: A RepoSync's values file is copied for its reconciler. New values need a new ConfigMap, and the old copy then goes.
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
        templates/prices.yaml: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
          data:
            apple: "{{ .Values.apple }}"
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: values, namespace: team }, data: { values.yaml: "apple: 1" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: helm
        helm:
          repo: "http://${registry.host}/charts"
          chart: till
          period: 500ms
          auth: none
          version: 1.0.0
          valuesFileRefs: [{ name: values }]
  - stalled: { sync: team/repo-sync, reason: Validation, message: immutable }
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: values, namespace: team }, immutable: true, data: { values.yaml: "apple: 1" } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "1" } }
  - expect: &copy { apiVersion: v1, kind: ConfigMap, metadata: { name: ns-reconciler-d6168f25c88d4ed82cdcadb3462786e5afb4170c, namespace: config-management-system } }
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: newer, namespace: team }, immutable: true, data: { values.yaml: "apple: 2" } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        helm: { valuesFileRefs: [{ name: newer }] }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "2" } }
  - gone: *copy
  - synced: { sync: team/repo-sync }

name: role-refs-replace-cluster-admin
description: A RootSync with role references may do only what those roles allow.
tags: [syncs]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        role.yaml: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: shopper } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
          override: { roleRefs: [{ kind: ClusterRole, name: edit }] }
  - sync_error: { sync: second, stage: sync, message: forbidden }
  - commit: { repo: second, remove: [role.yaml] }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: shopper } }

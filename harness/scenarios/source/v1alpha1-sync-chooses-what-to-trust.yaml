name: v1alpha1-sync-chooses-what-to-trust
description: The older version of the API has the same settings for a private authority and for no verification.
tags: [source]
steps:
  - commit:
      repo: second
      write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } }
  - apply:
      - apiVersion: v1
        kind: Secret
        metadata: { name: authority, namespace: config-management-system }
        stringData: { cert: "${git.ca}" }
      - apiVersion: configsync.gke.io/v1alpha1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.second.https_url}", branch: main, period: 200ms, auth: none }
  - sync_error: { sync: second, stage: source, code: 2004 }
  - patch:
      apiVersion: configsync.gke.io/v1alpha1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: { git: { noSSLVerify: true } }
  - synced: { sync: second }
  - patch:
      apiVersion: configsync.gke.io/v1alpha1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: { git: { noSSLVerify: false } }
  - sync_error: { sync: second, stage: source, code: 2004 }
  - patch:
      apiVersion: configsync.gke.io/v1alpha1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: { git: { caCertSecretRef: { name: authority } } }
  - synced: { sync: second }

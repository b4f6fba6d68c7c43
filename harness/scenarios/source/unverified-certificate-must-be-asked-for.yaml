name: unverified-certificate-must-be-asked-for
description: A certificate from an unknown authority is refused, unless the sync turns verification off.
tags: [source]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.https_url}", branch: main, period: 200ms, auth: none }
  - sync_error: { sync: second, stage: source, code: 2004, message: certificate }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git:
          repo: "${repo.second.https_url}"
          branch: main
          period: 200ms
          auth: none
          noSSLVerify: true
  - synced: { sync: second }

name: proxy-carries-the-fetch
description: A repository that only the proxy can reach is synced through it. SSH cannot have a proxy.
tags: [source, git]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: authority, namespace: config-management-system }, stringData: { cert: "${git.ca}" } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: key, namespace: config-management-system }, stringData: { ssh: "${git.ssh_key}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git:
          repo: "${repo.second.proxied_url}"
          branch: main
          period: 200ms
          auth: ssh
          secretRef: { name: key }
          proxy: "${git.proxy}"
          caCertSecretRef: { name: authority }
  - stalled: { sync: second, reason: Validation, message: proxy }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { auth: token }
  - stalled: { sync: second, reason: Validation }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { auth: none, secretRef: null }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

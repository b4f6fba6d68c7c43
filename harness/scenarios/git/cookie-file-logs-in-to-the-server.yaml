name: cookie-file-logs-in-to-the-server
description: A cookie file does in place of a token. Its Secret needs the key `cookie_file`.
tags: [source, git]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: cookies, namespace: config-management-system }, stringData: { file: "${git.cookie_file}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git:
          repo: "${repo.second.private_url}"
          branch: main
          period: 200ms
          auth: cookiefile
          secretRef: { name: cookies }
  - stalled: { sync: second, reason: Validation, message: cookie_file }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: cookies, namespace: config-management-system }, stringData: { cookie_file: "# none" } }
  - sync_error: { sync: second, stage: source, code: 2004 }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: right, namespace: config-management-system }, stringData: { cookie_file: "${git.cookie_file}" } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { secretRef: { name: right } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

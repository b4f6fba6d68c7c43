name: token-logs-in-to-the-server
description: A server that wants a login refuses a wrong token, and serves the right one.
tags: [source]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply:
      - { apiVersion: v1, kind: Secret, metadata: { name: wrong, namespace: config-management-system }, stringData: { username: "${git.username}", token: guess } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git:
            repo: "${repo.second.private_url}"
            branch: main
            period: 200ms
            auth: token
            secretRef: { name: wrong }
  - sync_error: { sync: second, stage: source, code: 2004 }
  - apply:
      - apiVersion: v1
        kind: Secret
        metadata: { name: right, namespace: config-management-system }
        stringData: { username: "${git.username}", token: "${git.token}" }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git:
            repo: "${repo.second.private_url}"
            branch: main
            period: 200ms
            auth: token
            secretRef: { name: right }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - logs: { sync: second, lacks: "${git.token}" }

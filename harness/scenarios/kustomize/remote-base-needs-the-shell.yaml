name: remote-base-needs-the-shell
description: A base in another git repository is a rendering error, until the sync gives Kustomize a shell.
tags: [source, kustomize]
steps:
  - commit:
      repo: library
      write:
        base/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        base/kustomization.yaml: "resources: [prices.yaml]"
  - commit:
      repo: second
      write:
        eu/kustomization.yaml: |
          resources:
            - ${repo.library.http_url}//base?ref=main
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none, dir: eu }
  - sync_error: { sync: second, stage: rendering, code: 1068 }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        override: { enableShellInRendering: true }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - synced: { sync: second }

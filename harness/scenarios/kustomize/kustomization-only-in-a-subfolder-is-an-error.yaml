name: kustomization-only-in-a-subfolder-is-an-error
description: A kustomization beneath the sync's folder needs one at its top. With none left, the files are read as they are.
tags: [source, kustomize]
steps:
  - commit:
      repo: second
      write:
        all/eu/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        all/eu/kustomization.yaml: |
          resources: [prices.yaml]
          namePrefix: eu-
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none, dir: all }
  - sync_error: { sync: second, stage: rendering, code: 1068 }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - commit:
      repo: second
      write:
        all/Kustomization: "resources: [eu]"
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: eu-prices, namespace: shop } }
  - commit: { repo: second, remove: [all/Kustomization, all/eu/kustomization.yaml] }
  - synced: { sync: second }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status: { rendering: { message: Rendering skipped } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: eu-prices, namespace: shop } }

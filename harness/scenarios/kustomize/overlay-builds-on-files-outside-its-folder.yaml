name: overlay-builds-on-files-outside-its-folder
description: An overlay may use a base and a plain file from anywhere in the repository. Each object's source path is the file that Kustomize wrote.
tags: [source, kustomize]
steps:
  - commit:
      repo: second
      write:
        base/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
        base/kustomization.yaml: "resources: [prices.yaml]"
        stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } }
        eu/kustomization.yaml: |
          resources: [../base, ../stock.yaml]
          namePrefix: eu-
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none, dir: eu }
  - synced: { sync: second }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      status: { rendering: { message: Rendering succeeded } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: eu-stock, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: eu-prices, namespace: shop, annotations: { configmanagement.gke.io/source-path: eu/v1_configmap_eu-prices.yaml } } }

name: implicit-namespace-goes-to-the-sync-that-declares-it
description: >-
  A RootSync that declares another's implicit Namespace takes it over. The other lets go, and goes on syncing into it.
tags: [syncs]
steps:
  - commit: { write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } } }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata: { name: shop, annotations: { configsync.gke.io/manager: ":root" } }
    save: { uid: object.metadata.uid }
  - commit:
      repo: second
      write:
        shop.yaml:
          apiVersion: v1
          kind: Namespace
          metadata: { name: shop, annotations: { client.lifecycle.config.k8s.io/deletion: detach } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec: { sourceFormat: unstructured, git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none } }
  - expect: &adopted
      apiVersion: v1
      kind: Namespace
      metadata: { name: shop, uid: "${vars.uid}", annotations: { configsync.gke.io/manager: ":root_second" } }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
    check: object.spec.resources.all(it, it.name != 'shop')
  - synced: { sync: second }
  - commit: { write: { stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop } } } }
  - synced: {}
  - expect: *adopted

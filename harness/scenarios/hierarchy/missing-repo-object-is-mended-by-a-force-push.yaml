name: missing-repo-object-is-mended-by-a-force-push
description: A hierarchy without its Repo is refused and prunes nothing, and a reset of the branch heals the sync.
tags: [hierarchy]
steps:
  - commit:
      repo: second
      tag: good
      write:
        system/repo.yaml: { apiVersion: configmanagement.gke.io/v1, kind: Repo, metadata: { name: repo }, spec: { version: 1.0.0 } }
        namespaces/shop/namespace.yaml: &shop { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { repo: "${repo.second.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
  - never: { gone: *shop }
  - commit: { repo: second, remove: [system, namespaces], write: { README.md: Nothing is left. } }
  - sync_error: { sync: second, stage: source, code: 1017 }
  - branch: { repo: second, reset: good }
  - synced: { sync: second }
  - expect: *shop

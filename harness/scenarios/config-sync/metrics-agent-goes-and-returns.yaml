name: metrics-agent-goes-and-returns
description: A RootSync's and a RepoSync's reconciler lose their metrics agent while monitoring is disabled.
tags: [config-sync]
requires: [config-sync]
steps:
  - commit: { repo: empty, write: { README.md: Nothing is declared. } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec: { git: { repo: "${repo.empty.url}", branch: main, period: 200ms, auth: none } }
  - synced: { sync: team/repo-sync }
  - patch:
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: root-sync, namespace: config-management-system }
        spec: { monitoring: { enabled: false } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec: { monitoring: { enabled: false } }
  - expect: &reconcilers
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: root-reconciler, namespace: config-management-system }
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: ns-reconciler-team, namespace: config-management-system }
    check: object.spec.template.spec.containers.all(it, it.name != 'otel-agent')
  - patch:
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: root-sync, namespace: config-management-system }
        spec: { monitoring: { enabled: true } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec: { monitoring: { enabled: true } }
  - expect: *reconcilers
    check: object.spec.template.spec.containers.exists(it, it.name == 'otel-agent')
  - synced: {}
  - synced: { sync: team/repo-sync }

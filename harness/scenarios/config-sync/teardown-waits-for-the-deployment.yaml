name: teardown-waits-for-the-deployment
description: >-
  A deleted sync stays, with its ServiceAccount, for as long as a finalizer holds its reconciler's Deployment.
tags: [config-sync]
requires: [config-sync]
each:
  - { kind: RootSync, namespace: config-management-system, reconciler: root-reconciler-second }
  - { kind: RepoSync, namespace: team, reconciler: ns-reconciler-team-second-6 }
steps:
  - commit: { repo: empty, write: { README.md: Nothing is declared. } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - &sync
        apiVersion: configsync.gke.io/v1beta1
        kind: "${vars.kind}"
        metadata: { name: second, namespace: "${vars.namespace}" }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.empty.url}", branch: main, period: 200ms, auth: none }
  - expect: { <<: *sync, status: { lastSyncedCommit: "${repo.empty.commit}" } }
  - patch:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: "${vars.reconciler}", namespace: config-management-system, finalizers: [example.com/hold] }
  - delete: *sync
  - expect:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: "${vars.reconciler}", namespace: config-management-system, deletionGracePeriodSeconds: 0 }
  - expect:
      - *sync
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: "${vars.reconciler}", namespace: config-management-system }
    for: 1s
  - patch:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: "${vars.reconciler}", namespace: config-management-system, finalizers: null }
  - gone:
      - *sync
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: "${vars.reconciler}", namespace: config-management-system }

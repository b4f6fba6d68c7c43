name: reconciler-deployment-is-repaired
description: >-
  The manager undoes a change to the fields that it sets in a reconciler's Deployment, keeps others, and replaces a
  deleted one.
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
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: ns-reconciler-team, namespace: config-management-system }
      spec: { replicas: 0, revisionHistoryLimit: 3 }
    save: { uid: object.metadata.uid }
  - expect:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: ns-reconciler-team, namespace: config-management-system }
      spec: { replicas: 1, revisionHistoryLimit: 3 }
  - delete:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: ns-reconciler-team, namespace: config-management-system }
  - expect:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: ns-reconciler-team, namespace: config-management-system }
      status: { availableReplicas: 1 }
    check: object.metadata.uid != vars.uid
  - synced: { sync: team/repo-sync }

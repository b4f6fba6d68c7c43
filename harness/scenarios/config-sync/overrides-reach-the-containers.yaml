name: overrides-reach-the-containers
description: >-
  In either version of the API, a RootSync's and a RepoSync's depth, log levels and resources reach their containers,
  and leave with the override.
tags: [config-sync]
requires: [config-sync]
each: [{ version: v1alpha1 }, { version: v1beta1 }]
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
      - &root
        apiVersion: "configsync.gke.io/${vars.version}"
        kind: RootSync
        metadata: { name: root-sync, namespace: config-management-system }
        spec: &overridden
          override:
            gitSyncDepth: 5
            logLevels: [{ containerName: reconciler, logLevel: 3 }]
            resources: [{ containerName: reconciler, cpuRequest: 150m, memoryLimit: 800Mi }]
      - &repo
        apiVersion: "configsync.gke.io/${vars.version}"
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec: *overridden
  - expect:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: root-reconciler, namespace: config-management-system }
        spec: &changed
          template:
            spec:
              containers:
                - { name: git-sync, env: [{ name: GITSYNC_DEPTH, value: "5" }] }
                - { name: reconciler, args: [-v=3], resources: { requests: { cpu: 150m }, limits: { memory: 800Mi } } }
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: ns-reconciler-team, namespace: config-management-system }
        spec: *changed
  - patch: [{ <<: *root, spec: { override: null } }, { <<: *repo, spec: { override: null } }]
  - expect:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: root-reconciler, namespace: config-management-system }
        spec: &plain
          template:
            spec:
              containers:
                - { name: git-sync, env: [{ name: GITSYNC_DEPTH, value: "1" }] }
                - { name: reconciler, args: [-v=0], resources: { limits: null } }
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: ns-reconciler-team, namespace: config-management-system }
        spec: *plain
  - synced: {}
  - synced: { sync: team/repo-sync }

name: api-server-timeout-reaches-the-reconciler
description: The reconciler's API_SERVER_TIMEOUT follows the override, and is the default again once that is removed.
tags: [config-sync]
requires: [config-sync]
steps:
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: &root-sync { name: root-sync, namespace: config-management-system }
      spec: { override: { apiServerTimeout: 30s } }
  - expect:
      apiVersion: apps/v1
      kind: Deployment
      metadata: &reconciler { name: root-reconciler, namespace: config-management-system }
      spec: { template: { spec: { containers: [{ name: reconciler, env: [{ name: API_SERVER_TIMEOUT, value: 30s }] }] } } }
  - apply: { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: *root-sync, spec: { override: {} } }
  - expect:
      apiVersion: apps/v1
      kind: Deployment
      metadata: *reconciler
      spec: { template: { spec: { containers: [{ name: reconciler, env: [{ name: API_SERVER_TIMEOUT, value: 15s }] }] } } }

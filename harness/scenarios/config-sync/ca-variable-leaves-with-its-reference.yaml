name: ca-variable-leaves-with-its-reference
description: GIT_SSL_CAINFO is in the reconciler's Deployment only while the sync refers to an authority.
tags: [config-sync]
requires: [config-sync]
steps:
  - apply:
      - apiVersion: v1
        kind: Secret
        metadata: { name: ca, namespace: config-management-system }
        stringData: { cert: "${git.ca}" }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: &root-sync { name: root-sync, namespace: config-management-system }
        spec: { git: { caCertSecretRef: { name: ca } } }
  - expect: &with-the-variable
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: root-reconciler, namespace: config-management-system }
      spec: { template: { spec: { containers: [{ name: git-sync, env: [{ name: GIT_SSL_CAINFO }] }] } } }
  - apply: { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: *root-sync, spec: {} }
  - gone: *with-the-variable
  - synced: {}

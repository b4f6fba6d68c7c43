name: namespace-guard-is-forgotten-in-a-restart
description: The guard compares with the previous commit in memory, so a restart lets a refused commit through.
tags: [prune]
steps:
  - commit: { write: { shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } } } }
  - synced: {}
  - commit: { remove: [shop.yaml, safety.yaml] }
  - sync_error: { stage: sync, code: 2006 }
  - restart: {}
  - synced: {}
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: shop }, status: { phase: Active } }

name: last-object-of-a-kind-is-pruned
description: The last object of a kind is pruned promptly, though Config Sync may take a minute more to say so.
tags: [prune]
steps:
  - commit:
      write:
        namespace.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
        key.yaml: { apiVersion: v1, kind: Secret, metadata: { name: key, namespace: shop } }
  - synced: {}
  - commit: { remove: [key.yaml] }
  - gone: { apiVersion: v1, kind: Secret, metadata: { name: key, namespace: shop } }
  - synced: {}

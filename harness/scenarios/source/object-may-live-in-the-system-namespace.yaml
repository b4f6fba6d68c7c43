name: object-may-live-in-the-system-namespace
description: An object may be in the engine's own namespace, which is not taken over for it.
tags: [source]
steps:
  - commit:
      write:
        notes.yaml: &notes { apiVersion: v1, kind: ConfigMap, metadata: { name: notes, namespace: config-management-system } }
  - synced: {}
  - expect: *notes
  - expect: { apiVersion: v1, kind: Namespace, metadata: { name: config-management-system, annotations: { configmanagement.gke.io/managed: null } } }
  - metric: { name: config_sync_declared_resources, equals: 3 }

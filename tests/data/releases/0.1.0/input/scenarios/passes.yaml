name: passes
steps:
  - commit: { write: { a.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: shop } } } }
  - synced: {}

name: first
description: The folder syncs onto an empty cluster.
steps:
  - commit: { from: FOLDER }
  - synced: {}
  # Add what must hold, such as:
  # - expect: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }

name: blocking-error-is-a-source-error
description: A commit that cannot be read counts as a source error and not as a sync error, until it is mended.
tags: [metrics]
steps:
  - commit: { write: { broken.yaml: "a: [" } }
  - sync_error: { stage: source, code: 2001 }
  - metric: { name: config_sync_reconciler_errors, labels: { component: source, errorclass: 2xxx }, equals: 1 }
  - metric: { name: config_sync_reconciler_errors, labels: { component: sync }, equals: 0 }
  - metric: { name: config_sync_pipeline_error_observed, labels: { component: source }, equals: 1 }
  - metric: { name: config_sync_last_sync_timestamp, equals: 0 }
  - commit: { remove: [broken.yaml] }
  - synced: {}
  - metric: { name: config_sync_reconciler_errors, equals: 0 }

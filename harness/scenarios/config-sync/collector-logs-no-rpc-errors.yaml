name: collector-logs-no-rpc-errors
description: Metrics pass through the collector without a failed call.
tags: [config-sync, metrics]
requires: [config-sync, pods]
steps:
  - metric: { name: config_sync_declared_resources, equals: declared }
  - logs: { component: otel-collector, lacks: rpc error }

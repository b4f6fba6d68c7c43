name: failed-repair-is-retried-while-a-commit-is-refused
description: A repair that fails is tried again, although no apply can follow while the newest commit cannot be read.
tags: [drift]
explore_without: [restarts] # the last good commit is in memory
steps:
  - commit:
      write:
        prices.yaml: &declared { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}
  - commit: { write: { broken.yaml: "a: [" } }
  - sync_error: { stage: source, code: 2001 }
  - fault: { verb: write, resource: configmaps, name: prices, status: 500, times: 2 }
  - patch: { <<: *declared, data: { apple: "2" } }
  - expect: *declared

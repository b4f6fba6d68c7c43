name: server-errors-are-reported-and-retried
description: A write that keeps failing is reported, and succeeds without a new commit when the server recovers.
tags: [races]
steps:
  - fault: { id: outage, verb: write, resource: configmaps, status: 500 }
  - commit:
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - sync_error: { stage: sync, code: 2009 }
  - release: outage
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

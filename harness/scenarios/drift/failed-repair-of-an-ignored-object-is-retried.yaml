name: failed-repair-of-an-ignored-object-is-retried
description: An object that has lost the annotation that ignores mutation is put back whole, even if the first try fails.
tags: [drift]
explore_without: [restarts] # a new reconciler adopts the object as it finds it
steps:
  - commit:
      write:
        prices.yaml: &declared
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: ignore } }
          data: { apple: "1" }
  - synced: {}
  - fault: { verb: write, resource: configmaps, name: prices, status: 500, times: 1 }
  - patch:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: prices, namespace: shop, annotations: { client.lifecycle.config.k8s.io/mutation: null } }
      data: { apple: "2" }
  - expect: *declared

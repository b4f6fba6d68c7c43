name: fight-is-reported-while-it-lasts
description: >-
  An object that another writer keeps changing is error 2005. Repairs go on, and the error clears when the writer stops.
tags: [drift]
explore_without: [restarts] # a restart resets the counters
steps:
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop }
          data: { apple: "1" }
  - synced: {}
  - name: change the object until the status has the error
    script: |
      codes() { kubectl -n config-management-system get rootsync root-sync -o 'jsonpath={.status.sync.errors[*].code}'; }
      until [[ $(codes) = *2005* ]]; do
        kubectl -n shop patch configmap prices --type merge --patch '{"data": {"apple": "2"}}' >/dev/null
      done
  - metric: { name: config_sync_resource_fights_total, at_least: 1 }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - synced: {}

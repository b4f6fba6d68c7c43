name: first
description: A synced object comes back when it is deleted.
define:
  prices: &prices { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
steps:
  # To sync a folder of your own, write: commit: { from: ../config }
  - commit: { write: { prices.yaml: *prices } }
  - synced: {}
  - expect: *prices
    save: { uid: object.metadata.uid }
  - delete: *prices
  - expect: *prices
    check: object.metadata.uid != vars.uid

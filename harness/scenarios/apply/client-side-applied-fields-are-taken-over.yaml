name: client-side-applied-fields-are-taken-over
description: >-
  When an object that `kubectl apply` made is adopted, the fields that kubectl set and the source lacks are removed.
  Those of other writers stay.
tags: [apply]
steps:
  - apply: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - script: |
      kubectl -n shop create configmap prices --from-literal apple=1 --from-literal pear=1 --dry-run=client -o yaml |
        kubectl apply -f -
  - patch: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { plum: "1" } }
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata: { name: prices, namespace: shop }
          data: { apple: "2" }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        annotations: { kubectl.kubernetes.io/last-applied-configuration: null }
      data: { apple: "2", pear: null, plum: "1" }

name: overlay-changes-an-inflated-chart
description: An overlay patches what its base's chart renders. A broken overlay is a rendering error, and a retired kind in the output a source error.
tags: [source, kustomize]
steps:
  - commit:
      write:
        base/charts/depot/Chart.yaml: { apiVersion: v2, name: depot, version: 1.0.0 }
        base/charts/depot/values.yaml: "{}"
        base/charts/depot/templates/stock.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: stock }, data: { apple: "1", pear: "1" } }
        base/kustomization.yaml: { helmCharts: [{ name: depot, releaseName: east }] }
        kustomization.yaml: &overlay |
          resources: [safety.yaml, base]
          patches:
            - target: { name: stock }
              patch: |
                - { op: replace, path: /data/pear, value: "2" }
                - { op: add, path: /metadata/namespace, value: shop }
  - synced: {}
  - expect: &stock { apiVersion: v1, kind: ConfigMap, metadata: { name: stock, namespace: shop }, data: { apple: "1", pear: "2" } }
  - commit: { write: { kustomization.yaml: "resources: [safety.yaml, no-such-base]" } }
  - sync_error: { stage: rendering, code: 1068, message: no-such-base }
  - commit:
      write:
        kustomization.yaml: *overlay
        base/charts/depot/templates/old.yaml: { apiVersion: extensions/v1beta1, kind: Deployment, metadata: { name: old, namespace: shop } }
  - sync_error: { stage: source, code: 1050 }
  - expect: *stock

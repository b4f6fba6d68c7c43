name: a-replica-set-is-made-once-although-its-controller-is-killed
steps:
  - hold: { id: status, verb: write, resource: deployments/status, group: apps, namespace: shop }
  - apply: { file: web.yaml }
  - reached: status
  - restart: {}
  - expect:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: web, namespace: shop }
      status: { observedGeneration: 1 }
  - expect: { apiVersion: apps/v1, kind: ReplicaSet, metadata: { namespace: shop } }
    check: size(objects) == 1
---
name: a-refused-replica-set-is-tried-again
steps:
  - fault: { verb: write, resource: replicasets, status: 500, times: 2 }
  - apply: { file: web.yaml }
  - expect: { apiVersion: apps/v1, kind: ReplicaSet, metadata: { namespace: shop } }
  - metric: { name: workqueue_retries_total, labels: { name: deployment }, increased_by: 2 }

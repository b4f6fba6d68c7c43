name: a-rollout-keeps-the-old-replica-set-until-the-new-one-is-available
define:
  sets: &sets { apiVersion: apps/v1, kind: ReplicaSet, metadata: { namespace: shop } }
steps:
  - apply: { file: web.yaml }
  - expect: { <<: *sets, spec: { replicas: 2 } }
    save: { old: object.metadata.name }
  - set_status:
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: { name: "${vars.old}", namespace: shop }
      status: { replicas: 2, readyReplicas: 2, availableReplicas: 2 }
  - expect: { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop }, status: { availableReplicas: 2 } }
  - script: kubectl -n shop set image deployment/web web=web:2
  - expect: *sets
    check: size(objects) == 2 && objects.exists(set, set.metadata.name == vars.old && set.spec.replicas == 2)
    for: 1s

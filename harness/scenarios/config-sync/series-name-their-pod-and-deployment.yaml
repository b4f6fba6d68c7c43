name: series-name-their-pod-and-deployment
description: The collector's series carry the labels of the pod and the Deployment that sent them.
tags: [config-sync, metrics]
requires: [config-sync, pods]
steps:
  - metric:
      name: config_sync_declared_resources
      labels: { k8s_deployment_name: root-reconciler, k8s_pod_namespace: config-management-system }
      equals: declared
  - metric: { name: config_sync_declared_resources, labels: { k8s_pod_name: "" }, equals: 0 }

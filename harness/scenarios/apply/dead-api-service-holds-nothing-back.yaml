name: dead-api-service-holds-nothing-back
description: A commit is applied while an aggregated API has no server.
tags: [apply]
requires: [own-cluster]
steps:
  - apply: &service
      apiVersion: apiregistration.k8s.io/v1
      kind: APIService
      metadata: { name: v1.scales.acme.com }
      spec:
        group: scales.acme.com
        version: v1
        groupPriorityMinimum: 100
        versionPriority: 100
        insecureSkipTLSVerify: true
        service: { name: scales, namespace: default }
  - expect: { <<: *service, status: { conditions: [{ type: Available, status: "False" }] } }
  - commit: { write: { prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } } } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - delete: *service
  - synced: {}

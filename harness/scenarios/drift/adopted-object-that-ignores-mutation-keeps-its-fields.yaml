name: adopted-object-that-ignores-mutation-keeps-its-fields
description: >-
  An existing object that is declared to ignore mutation gets the marks and nothing else. The inventory says that its
  write was skipped.
tags: [drift]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - commit:
      write:
        prices.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: prices
            namespace: shop
            annotations: { client.lifecycle.config.k8s.io/mutation: ignore, season: summer }
          data: { apple: "2" }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        namespace: shop
        annotations:
          client.lifecycle.config.k8s.io/mutation: ignore
          configmanagement.gke.io/managed: enabled
          configmanagement.gke.io/token: "${repo.root.commit}"
          season: null
      data: { apple: "1" }
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      status: { resourceStatuses: [{ name: prices, status: Current, actuation: Skipped, reconcile: Succeeded }] }

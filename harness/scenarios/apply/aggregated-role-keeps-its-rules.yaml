name: aggregated-role-keeps-its-rules
description: >-
  The rules that Kubernetes gathers into a ClusterRole are no drift, and survive a commit that changes the role.
tags: [apply]
requires: [controllers]
steps:
  - commit:
      write:
        part.yaml:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          metadata: { name: shop-part, labels: { part-of: shop } }
          rules: &rules [{ apiGroups: [""], resources: [pods], verbs: [get] }]
        whole.yaml:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          metadata: { name: shop-whole }
          aggregationRule: &gather { clusterRoleSelectors: [{ matchLabels: { part-of: shop } }] }
  - synced: {}
  - expect:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: { name: shop-whole }
      rules: *rules
  - never: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: shop-whole }, rules: [] }
  - commit:
      write:
        whole.yaml:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          metadata: { name: shop-whole, labels: { edited: "yes" } }
          aggregationRule: *gather
  - synced: {}
  - expect:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: { name: shop-whole, labels: { edited: "yes" } }
      rules: *rules
  - commit: { remove: [whole.yaml] }
  - gone: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: shop-whole } }

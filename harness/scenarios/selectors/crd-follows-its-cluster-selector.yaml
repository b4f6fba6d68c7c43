name: crd-follows-its-cluster-selector
description: A CRD is selected as any object is, and a CR that is meant for another cluster needs no CRD on this one.
tags: [selectors]
define:
  - &spec
    group: acme.com
    scope: Cluster
    names: { kind: Anvil, plural: anvils }
    versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]
  - &crd { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
steps:
  - cluster_name: eu-1
  - commit:
      write:
        registry.yaml:
          - { apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: { name: eu-1, labels: { tier: live } } }
          - { apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: { name: lab, labels: { tier: trial } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: ClusterSelector
            metadata: { name: live }
            spec: { selector: { matchLabels: { tier: live } } }
          - apiVersion: configmanagement.gke.io/v1
            kind: ClusterSelector
            metadata: { name: trial }
            spec: { selector: { matchExpressions: [{ key: tier, operator: In, values: [trial] }] } }
        anvils.yaml:
          - { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, annotations: { configsync.gke.io/cluster-name-selector: lab } } }
          - { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: b, annotations: { configmanagement.gke.io/cluster-selector: trial } } }
        crd.yaml:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: { name: anvils.acme.com, annotations: { configsync.gke.io/cluster-name-selector: lab } }
          spec: *spec
  - synced: {}
  - gone: *crd
  - metric: { name: config_sync_declared_resources, equals: declared }
  - commit:
      write:
        crd.yaml:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: { name: anvils.acme.com, annotations: { configmanagement.gke.io/cluster-selector: live } }
          spec: *spec
  - synced: {}
  - expect: *crd
  - gone: { apiVersion: acme.com/v1, kind: Anvil }
  - commit:
      write:
        crd.yaml:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: { name: anvils.acme.com, annotations: { configmanagement.gke.io/cluster-selector: trial } }
          spec: *spec
  - synced: {}
  - gone: *crd

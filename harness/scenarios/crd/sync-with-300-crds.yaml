name: sync-with-300-crds
description: A commit that installs 300 CRDs syncs, and so does a CR that was waiting for one of them.
tags: [crd, slow]
timeout: 5m
steps:
  - commit:
      write:
        tool.yaml: { apiVersion: acme.com/v1, kind: Tool300, metadata: { name: a, namespace: shop } }
  - commit:
      copies: 300
      write:
        crds/tool${index}.yaml:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: { name: "tool${index}s.acme.com" }
          spec:
            group: acme.com
            scope: Namespaced
            names: { kind: "Tool${index}", plural: "tool${index}s" }
            versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]
  - synced: {}
  - expect: { apiVersion: acme.com/v1, kind: Tool300, metadata: { name: a, namespace: shop } }
  - metric: { name: config_sync_declared_resources, equals: 304 }

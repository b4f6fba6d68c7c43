name: sync-with-300-crds
description: With 300 CRDs installed, a commit that uses one of them syncs.
tags: [crd, slow]
timeout: 5m
steps:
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
  - commit:
      write:
        tool.yaml: { apiVersion: acme.com/v1, kind: Tool300, metadata: { name: a, namespace: shop } }
  - synced: {}
  - expect: { apiVersion: acme.com/v1, kind: Tool300, metadata: { name: a, namespace: shop } }
  - metric: { name: config_sync_declared_resources, equals: 304 }

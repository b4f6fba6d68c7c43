name: image-with-many-objects-is-synced
description: An image of 300 files is applied whole.
tags: [source, oci]
steps:
  - image:
      name: config
      copies: 300
      write:
        "map-${index}.yaml": { apiVersion: v1, kind: ConfigMap, metadata: { name: "map-${index}", namespace: shop, labels: { set: many } } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: oci
        oci: { image: "${registry.host}/config", period: 200ms, auth: none }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { namespace: shop, labels: { set: many } } }
    check: size(objects) == 300

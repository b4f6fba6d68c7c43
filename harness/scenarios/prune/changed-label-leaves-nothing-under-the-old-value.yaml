name: changed-label-leaves-nothing-under-the-old-value
description: When a label's value changes, every object is found under the new value and none under the old.
tags: [prune]
steps:
  - commit:
      copies: 2
      write:
        part-${index}.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: part-${index}
            namespace: shop
            labels: { release: blue }
  - synced: {}
  - commit:
      copies: 2
      write:
        part-${index}.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: part-${index}
            namespace: shop
            labels: { release: green }
  - synced: {}
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { namespace: shop, labels: { release: green } }
      exactly: [part-1, part-2]
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { namespace: shop, labels: { release: blue } } }

name: bad-yaml-blocks-the-commit
description: Nothing is applied from a commit with a file that cannot be read. The next good commit is applied whole.
tags: [errors, smoke]
steps:
  - commit:
      write:
        broken.yaml: "kind: ConfigMap\nmetadata: [\n"
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - sync_error: { stage: source, code: 2001 }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - commit: { remove: [broken.yaml] }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

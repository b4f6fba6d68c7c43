name: flow-style-document-is-taken-for-json
description: A document that starts with a brace must be JSON, and so must a file whose name says so.
tags: [errors]
steps:
  - commit:
      write:
        a.yaml: "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: shop } }"
  - sync_error: { stage: source, code: 2001 }
  - commit:
      remove: [a.yaml]
      write:
        a.json: "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a, namespace: shop }\n"
  - sync_error: { stage: source, code: 2001 }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: shop } }

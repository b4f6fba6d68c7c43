name: crlf-lists-and-empty-documents-are-read
description: Windows line ends, empty documents and a `kind` of `List` do not change what a file declares.
tags: [source]
steps:
  - commit:
      write:
        a.yaml: "---\r\n# nothing\r\n---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: { name: a, namespace: shop }\r\n---\r\n"
        b.yaml: |
          apiVersion: v1
          kind: List
          items:
            - { apiVersion: v1, kind: ConfigMap, metadata: { name: b, namespace: shop } }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: shop } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: b, namespace: shop } }

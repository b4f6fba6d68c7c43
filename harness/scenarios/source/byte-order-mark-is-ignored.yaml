name: byte-order-mark-is-ignored
description: A file that an editor saved with a byte-order mark syncs like any other.
tags: [source]
known_difference:
  fails_with: KNV2010
  because: >-
    Config Sync puts a line break before a file's text, so its parser takes the mark for part of the first key and reports
    'KNV2010: missing field "apiVersion"'. kubectl applies the same file.
steps:
  - commit:
      write:
        a.yaml: "\uFEFFapiVersion: v1\nkind: ConfigMap\nmetadata: { name: a, namespace: shop }\n"
  - synced: { timeout: 1m }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: shop } }

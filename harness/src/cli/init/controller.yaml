name: first
description: The controller starts, and stays up while an object is made.
define:
  object: &object { apiVersion: v1, kind: ConfigMap, metadata: { name: example } }
steps:
  # Apply an object that your controller acts on, and expect what it should make of it.
  - apply: *object
  - expect: *object
    for: 1s

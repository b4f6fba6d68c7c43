name: system-namespace-may-not-be-declared
description: A repository may not declare one of the Namespaces that Config Sync lives in.
tags: [errors]
steps:
  - commit:
      write:
        system.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: config-management-monitoring } }
  - sync_error: { stage: source, code: 1034 }

name: private-registry-needs-its-authority-and-a-login
description: A RootSync is refused a private registry until it trusts the authority, and then until it logs in.
tags: [source, oci]
steps:
  - image:
      name: config
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: authority, namespace: config-management-system }, stringData: { cert: "${registry.ca}" } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: login, namespace: config-management-system }, stringData: { username: "${registry.username}", password: "${registry.password}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: oci
        oci: { image: "${registry.private_host}/config", period: 200ms, auth: none }
  - sync_error: { sync: second, stage: source, code: 2004, message: certificate }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        oci: { caCertSecretRef: { name: authority } }
  - sync_error: { sync: second, stage: source, code: 2004, message: UNAUTHORIZED }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        oci: { auth: token, secretRef: { name: login } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - logs: { sync: second, lacks: "${registry.password}" }
  - metric: { sync: second, name: config_sync_declared_resources, equals: 2 }
  - metric: { sync: second, name: config_sync_declared_resources, equals: declared }

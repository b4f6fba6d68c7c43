name: admission-can-refuse-the-image-of-a-root-sync
description: Before it applies an image, the reconciler names it on its RootSync. If that write is refused, nothing is applied.
tags: [source, oci]
requires: [own-cluster]
steps:
  - image:
      name: config
      tag: next
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
    save: { unsigned: digest }
  - image:
      name: config
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
    save: { digest: digest }
  - apply:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: { name: signed }
        spec:
          matchConstraints:
            resourceRules: [{ apiGroups: [configsync.gke.io], apiVersions: ["*"], operations: [UPDATE], resources: [rootsyncs] }]
          validations:
            - expression: "!object.metadata.?annotations[?'configsync.gke.io/image-to-sync'].orValue('').endsWith('${vars.unsigned}')"
              message: the image is not signed
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: { name: signed }
        spec: { policyName: signed, validationActions: [Deny] }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        sourceType: oci
        oci: { image: "${registry.host}/config", period: 200ms, auth: none }
  - synced: { sync: second }
    check: object.metadata.annotations['configsync.gke.io/image-to-sync'].endsWith('/config@' + vars.digest)
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system, annotations: { configsync.gke.io/image-to-sync: "${vars.unsigned}" } }
    error: not signed
  - image:
      name: config
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - sync_error: { sync: second, stage: source, code: 2002, message: not signed }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "1" } }
  - delete: { apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: { name: signed } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "2" } }
  - commit:
      repo: plain
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop }, data: { apple: "3" } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceType: git
        git: { repo: "${repo.plain.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: second }
    check: "!('configsync.gke.io/image-to-sync' in object.metadata.annotations)"

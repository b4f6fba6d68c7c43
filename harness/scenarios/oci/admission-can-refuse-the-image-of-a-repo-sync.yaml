name: admission-can-refuse-the-image-of-a-repo-sync
description: Before it applies an image, the reconciler names it on its RepoSync. If that write is refused, nothing is applied.
tags: [source, oci]
requires: [own-cluster]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - image:
      name: config
      tag: next
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "2" } }
    save: { unsigned: digest }
  - image:
      name: config
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "1" } }
    save: { digest: digest }
  - apply:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: { name: signed }
        spec:
          matchConstraints:
            resourceRules: [{ apiGroups: [configsync.gke.io], apiVersions: ["*"], operations: [UPDATE], resources: [reposyncs] }]
          validations:
            - expression: "!object.metadata.?annotations[?'configsync.gke.io/image-to-sync'].orValue('').endsWith('${vars.unsigned}')"
              message: the image is not signed
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: { name: signed }
        spec: { policyName: signed, validationActions: [Deny] }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: oci
        oci: { image: "${registry.host}/config", period: 200ms, auth: none }
  - synced: { sync: team/repo-sync }
    check: object.metadata.annotations['configsync.gke.io/image-to-sync'].endsWith('/config@' + vars.digest)
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team, annotations: { configsync.gke.io/image-to-sync: "${vars.unsigned}" } }
    error: not signed
  - image:
      name: config
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "2" } }
  - sync_error: { sync: team/repo-sync, stage: source, code: 2002, message: not signed }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "1" } }
  - delete: { apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: { name: signed } }
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "2" } }
  - commit:
      repo: plain
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "3" } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        sourceType: git
        git: { repo: "${repo.plain.url}", branch: main, period: 200ms, auth: none }
  - synced: { sync: team/repo-sync }
    check: "!('configsync.gke.io/image-to-sync' in object.metadata.annotations)"

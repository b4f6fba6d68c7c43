name: cr-is-edited-after-its-crd-is-deleted
description: >-
  A commit that edits a CR whose CRD has been deleted turns the conflict into an unknown kind, and the CR leaves the
  inventory.
tags: [crd]
explore_without: [restarts] # a new reconciler takes the vanished kind for an unknown one
steps:
  - apply:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: { name: anvils.acme.com }
      spec:
        group: acme.com
        scope: Namespaced
        names: { kind: Anvil, plural: anvils }
        versions:
          - name: v1
            served: true
            storage: true
            schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
  - synced: {}
  - delete: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - sync_error: { stage: sync, code: 2008 }
  - gone: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 20 } }
  - sync_error: { stage: source, code: 1021 }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      status: { sync: { commit: "${repo.root.commit}", errors: [] } }
  - gone:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { resources: [{ kind: Anvil }] }

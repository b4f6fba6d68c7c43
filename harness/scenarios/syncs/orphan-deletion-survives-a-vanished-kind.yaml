name: orphan-deletion-survives-a-vanished-kind
description: A sync can be deleted although the kind of one of its objects is no longer served.
tags: [syncs, crd]
requires: [own-cluster]
explore_without: [restarts] # a new reconciler takes the vanished kind for an unknown one
known_difference:
  fails_with: configsync.gke.io/reconciler
  because: >-
    Config Sync's finalizer skips an object that is not found, but not one whose kind is not. It logs "orphaning managed
    objects: KNV2002: failed to get object: no matches for kind" at every retry, and the sync stays.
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
  - hold: { id: write, verb: write, resource: anvils }
  - commit:
      write:
        anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: a, namespace: shop }, spec: { lbs: 10 } }
  - reached: write
  - delete: &crd { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: anvils.acme.com } }
  - gone: *crd
  - release: write
  - sync_error: { stage: sync, code: 2009, message: Anvil }
  - delete: &sync { apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: { name: root-sync, namespace: config-management-system } }
  - gone: *sync

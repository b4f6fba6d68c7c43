name: unready-object-delays-the-sync
description: >-
  A commit is not synced, and prunes nothing, until each of its objects is ready, although nothing depends on them.
tags: [apply]
explore_without: [errors] # an object whose write has failed is not waited for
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
            subresources: { status: {} }
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  status:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    default: { conditions: [{ type: Ready, status: "False" }] }
  - commit:
      write:
        old.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: old, namespace: shop } }
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: shop } }
  - synced: {}
  - commit:
      remove: [old.yaml]
      write: { anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: hot, namespace: shop } } }
  - expect: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: hot, namespace: shop } }
  - expect:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
    check: object.status.lastSyncedCommit != '${repo.root.commit}'
    for: 1s
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: old, namespace: shop } }
  - set_status:
      apiVersion: acme.com/v1
      kind: Anvil
      metadata: { name: hot, namespace: shop }
      status: { conditions: [{ type: Ready, status: "True" }] }
  - synced: {}
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: old, namespace: shop } }

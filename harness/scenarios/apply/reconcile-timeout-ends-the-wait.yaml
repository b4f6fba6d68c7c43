name: reconcile-timeout-ends-the-wait
description: >-
  An object that is not ready in time is no error by itself, but what depends on it is skipped until it is ready.
tags: [apply]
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
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: root-sync, namespace: config-management-system }
      spec: { override: { reconcileTimeout: 1s } }
  - synced: {}
  - commit:
      write: { anvil.yaml: { apiVersion: acme.com/v1, kind: Anvil, metadata: { name: hot, namespace: shop } } }
  - synced: {}
  - expect:
      apiVersion: kpt.dev/v1alpha1
      kind: ResourceGroup
      metadata: { name: root-sync, namespace: config-management-system }
      status: { resourceStatuses: [{ name: hot, status: InProgress, actuation: Succeeded, reconcile: Pending }] }
  - commit:
      write:
        client.yaml:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: client
            namespace: shop
            annotations: { config.kubernetes.io/depends-on: acme.com/namespaces/shop/Anvil/hot }
  - sync_error: { stage: sync, code: 2009, message: client }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: client, namespace: shop } }
  - set_status:
      apiVersion: acme.com/v1
      kind: Anvil
      metadata: { name: hot, namespace: shop }
      status: { conditions: [{ type: Ready, status: "True" }] }
  - synced: {}
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: client, namespace: shop } }

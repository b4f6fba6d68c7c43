name: system-namespaces-are-managed-and-let-go
description: >-
  Kubernetes' own Namespaces and gatekeeper-system can be declared and edited. They are marked to be detached, and stay
  when their files go, with what was not declared in them.
tags: [prune]
requires: [own-cluster]
steps:
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: by-hand, namespace: kube-public } }
  - commit:
      write:
        shop.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
        system/namespaces.yaml:
          - { apiVersion: v1, kind: Namespace, metadata: { name: default } }
          - { apiVersion: v1, kind: Namespace, metadata: { name: gatekeeper-system } }
          - { apiVersion: v1, kind: Namespace, metadata: { name: kube-node-lease } }
          - { apiVersion: v1, kind: Namespace, metadata: { name: kube-public } }
        system/kube-system.yaml:
          apiVersion: v1
          kind: Namespace
          metadata: { name: kube-system, labels: { flavour: mild }, annotations: { colour: green } }
        system/objects.yaml: &objects
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: synced, namespace: default } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: synced, namespace: gatekeeper-system } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: synced, namespace: kube-public } }
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: synced, namespace: kube-system } }
        keep.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: keep, namespace: config-management-system } }
  - synced: {}
  - expect: *objects
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata: { labels: { app.kubernetes.io/managed-by: configmanagement.gke.io } }
    check: >-
      ('client.lifecycle.config.k8s.io/deletion' in object.metadata.annotations)
      == (object.metadata.name.matches('^(default|gatekeeper-system|kube-.*)$')) && size(objects) == 7
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata: { name: kube-system, labels: { flavour: mild }, annotations: { colour: green } }
  - commit: { write: { system/kube-system.yaml: { apiVersion: v1, kind: Namespace, metadata: { name: kube-system } } } }
  - expect:
      apiVersion: v1
      kind: Namespace
      metadata: { name: kube-system, labels: { flavour: null }, annotations: { colour: null } }
  - commit: { remove: [system, shop.yaml] }
  - synced: {}
  - gone: *objects
  - gone: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - expect:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: default
          deletionTimestamp: null
          annotations: &released
            client.lifecycle.config.k8s.io/deletion: detach
            configmanagement.gke.io/managed: null
      - apiVersion: v1
        kind: Namespace
        metadata: { name: gatekeeper-system, deletionTimestamp: null, annotations: *released }
      - apiVersion: v1
        kind: Namespace
        metadata: { name: kube-node-lease, deletionTimestamp: null, annotations: *released }
      - apiVersion: v1
        kind: Namespace
        metadata: { name: kube-public, deletionTimestamp: null, annotations: *released }
      - apiVersion: v1
        kind: Namespace
        metadata: { name: kube-system, deletionTimestamp: null, annotations: *released }
      - { apiVersion: v1, kind: ConfigMap, metadata: { name: by-hand, namespace: kube-public } }

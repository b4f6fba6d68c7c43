name: invalid-syncs-are-still-torn-down
description: A RootSync and a RepoSync that have become invalid can be deleted, and what was made for them goes.
tags: [syncs]
steps:
  - commit: { repo: empty, write: { README.md: Nothing is declared. } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
        spec:
          sourceFormat: unstructured
          git: { repo: "${repo.empty.url}", branch: main, period: 200ms, auth: none }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec: { git: { repo: "${repo.empty.url}", branch: main, period: 200ms, auth: none } }
  - synced: { sync: second }
  - synced: { sync: team/repo-sync }
  - expect: &made
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: root-reconciler-second, namespace: config-management-system }
      - apiVersion: v1
        kind: ServiceAccount
        metadata: { name: ns-reconciler-team, namespace: config-management-system }
      - apiVersion: kpt.dev/v1alpha1
        kind: ResourceGroup
        metadata: { name: second, namespace: config-management-system }
      - { apiVersion: kpt.dev/v1alpha1, kind: ResourceGroup, metadata: { name: repo-sync, namespace: team } }
  - patch:
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
        spec: { git: { auth: token } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec: { git: { auth: token } }
  - stalled: { sync: second, reason: Validation }
  - stalled: { sync: team/repo-sync, reason: Validation }
  - delete: &syncs
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: second, namespace: config-management-system }
      - { apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: { name: repo-sync, namespace: team } }
  - gone: *syncs
  - gone: *made

name: names-of-syncs-have-limits
description: >-
  A RootSync's name may have 38 characters, and a RepoSync's name and namespace 45 together. One more stalls the sync.
tags: [syncs]
steps:
  - commit: { repo: empty, write: { README.md: Nothing is declared. } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: name-of-thirty-eight-characters-in-all, namespace: config-management-system }
        spec: &root
          sourceFormat: unstructured
          git: { repo: "${repo.empty.url}", branch: main, period: 200ms, auth: none }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: name-of-thirty-nine-characters-in-total, namespace: config-management-system }
        spec: *root
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: name-of-forty-one-characters-and-not-more, namespace: team }
        spec: &repo { git: { repo: "${repo.empty.url}", branch: main, period: 200ms, auth: none } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: name-of-forty-two-characters-and-none-more, namespace: team }
        spec: *repo
  - stalled: { sync: name-of-thirty-nine-characters-in-total, reason: Validation, message: "38" }
  - stalled: { sync: team/name-of-forty-two-characters-and-none-more, reason: Validation, message: "45" }
  - synced: { sync: name-of-thirty-eight-characters-in-all }
  - synced: { sync: team/name-of-forty-one-characters-and-not-more }

name: misplaced-syncs-stall
description: >-
  A RootSync outside the system namespace stalls, and so do a RepoSync inside it and one whose Secret's copy could have
  no name.
tags: [syncs]
steps:
  - script: printf 'a%.0s' {1..253}
    save: { long: stdout }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: outside, namespace: team }
        spec: { sourceFormat: unstructured, git: { repo: "${repo.root.url}", branch: main, period: 200ms, auth: none } }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: inside, namespace: config-management-system }
        spec: { git: { repo: "${repo.root.url}", branch: main, period: 200ms, auth: none } }
      - apiVersion: v1
        kind: Secret
        metadata: { name: "${vars.long}", namespace: team }
        stringData: { username: a, token: b }
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: repo-sync, namespace: team }
        spec: { git: { repo: "${repo.root.http_url}", auth: token, secretRef: { name: "${vars.long}" } } }
  - expect:
      - apiVersion: configsync.gke.io/v1beta1
        kind: RootSync
        metadata: { name: outside, namespace: team, finalizers: [] }
        status: &stalled
          conditions: [{ type: Stalled, status: "True", reason: Validation, errorSummary: { totalCount: 1 } }]
      - apiVersion: configsync.gke.io/v1beta1
        kind: RepoSync
        metadata: { name: inside, namespace: config-management-system, finalizers: [] }
        status: *stalled
    check: object.status.conditions.exists(it, it.message.matches('^KNV1061.*config-management-system'))
  - stalled: { sync: team/repo-sync, reason: Validation, message: "253" }

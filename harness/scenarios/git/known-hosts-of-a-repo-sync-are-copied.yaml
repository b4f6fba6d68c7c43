name: known-hosts-of-a-repo-sync-are-copied
description: A RepoSync's key and known hosts reach its reconciler, and a list that is added later is obeyed at once.
tags: [source, git]
steps:
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - commit:
      repo: team
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: key, namespace: team }, stringData: { ssh: "${git.ssh_key}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { repo: "${repo.team.ssh_url}", branch: main, period: 200ms, auth: ssh, secretRef: { name: key } }
  - synced: { sync: team/repo-sync }
  - patch: { apiVersion: v1, kind: Secret, metadata: { name: key, namespace: team }, stringData: { known_hosts: "# nobody" } }
  - sync_error: { sync: team/repo-sync, stage: source, code: 2004, message: Host key verification failed }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: trusting, namespace: team }, stringData: { ssh: "${git.ssh_key}", known_hosts: "${git.known_hosts}" } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RepoSync
      metadata: { name: repo-sync, namespace: team }
      spec:
        git: { secretRef: { name: trusting } }
  - synced: { sync: team/repo-sync }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team } }

name: known-hosts-decide-which-server-is-trusted
description: An SSH Secret needs the key `ssh`. While it also has `known_hosts`, only the hosts listed there are trusted.
tags: [source, git]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: key, namespace: config-management-system }, stringData: { id: "${git.ssh_key}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git: { repo: "${repo.second.ssh_url}", branch: main, period: 200ms, auth: ssh, secretRef: { name: key } }
  - stalled: { sync: second, reason: Validation, message: ssh }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: key, namespace: config-management-system }, stringData: { ssh: "${git.ssh_key}", known_hosts: "# nobody" } }
  - sync_error: { sync: second, stage: source, code: 2004, message: Host key verification failed }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: trusting, namespace: config-management-system }, stringData: { ssh: "${git.ssh_key}", known_hosts: "${git.known_hosts}" } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { secretRef: { name: trusting } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

name: ssh-key-logs-in-to-the-server
description: A server over SSH refuses a key that it does not know, and serves the right one.
tags: [source, git]
steps:
  - commit:
      repo: second
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - script: d=$(mktemp -d); ssh-keygen -q -t ed25519 -N "" -f "$d/key"; cat "$d/key"; rm -r "$d"
    save: { stranger: stdout }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: wrong, namespace: config-management-system }, stringData: { ssh: "${vars.stranger}" } }
  - apply: { apiVersion: v1, kind: Secret, metadata: { name: right, namespace: config-management-system }, stringData: { ssh: "${git.ssh_key}" } }
  - apply:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        sourceFormat: unstructured
        git:
          repo: "${repo.second.ssh_url}"
          branch: main
          period: 200ms
          auth: ssh
          secretRef: { name: wrong }
  - sync_error: { sync: second, stage: source, code: 2004, message: Permission denied }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }
  - patch:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
      spec:
        git: { secretRef: { name: right } }
  - synced: { sync: second }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: shop } }

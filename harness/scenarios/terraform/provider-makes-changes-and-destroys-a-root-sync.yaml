name: provider-makes-changes-and-destroys-a-root-sync
description: >-
  The provider makes a RootSync and waits for it, moves it to another folder, and destroys it with its objects.
tags: [terraform]
steps:
  - commit:
      repo: second
      write:
        blue/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: blue, namespace: shop } }
        green/prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: green, namespace: shop } }
  - terraform:
      action: apply
      vars: { dir: blue }
      config: |
        variable "dir" {}

        resource "kubesync_root_sync" "this" {
          name            = "second"
          source_format   = "unstructured"
          deletion_policy = "Foreground"
          git {
            repo   = "${repo.second.url}"
            branch = "main"
            dir    = var.dir
            period = "90s"
          }
        }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: blue, namespace: shop } }
  - terraform: { action: plan, changes: false }
  - terraform: { action: apply, vars: { dir: green } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: green, namespace: shop } }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: blue, namespace: shop } }
  - terraform: { action: destroy }
  - gone:
      apiVersion: configsync.gke.io/v1beta1
      kind: RootSync
      metadata: { name: second, namespace: config-management-system }
  - gone: { apiVersion: v1, kind: ConfigMap, metadata: { name: green, namespace: shop } }

name: provider-makes-changes-and-destroys-a-repo-sync
description: The provider makes a RepoSync, moves it to another branch, and destroys it. By default, its objects stay.
tags: [terraform]
steps:
  - commit:
      repo: team
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices }, data: { apple: "1" } }
  - commit:
      repo: team
      branch: next
      write:
        prices.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices }, data: { apple: "2" } }
  - apply:
      - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: reconciler, namespace: team }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: ns-reconciler-team, namespace: config-management-system }]
  - terraform:
      action: apply
      vars: { branch: main }
      config: |
        variable "branch" {}

        resource "kubesync_repo_sync" "this" {
          name      = "repo-sync"
          namespace = "team"
          git {
            repo   = "${repo.team.url}"
            branch = var.branch
          }
        }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "1" } }
  - terraform: { action: apply, vars: { branch: next } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "2" } }
  - terraform: { action: destroy }
  - gone: { apiVersion: configsync.gke.io/v1beta1, kind: RepoSync, metadata: { name: repo-sync, namespace: team } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: prices, namespace: team }, data: { apple: "2" } }

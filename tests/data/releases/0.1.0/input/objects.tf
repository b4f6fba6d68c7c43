variable "updated" {
  default = false
}

variable "repository" {}

variable "commit" {}

resource "kubesync_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "settings", namespace = "vendor" }
    data       = var.updated ? { currency = "CHF" } : { currency = "EUR", legacy = "yes" }
  }
}

# The server respells the quantity, which the private state notes.
resource "kubesync_manifest" "claim" {
  manifest = <<-YAML
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: { name: single, namespace: vendor, labels: { updated: "${var.updated}" } }
    spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1024Mi } } }
  YAML
}

resource "kubesync_manifest" "credentials" {
  manifest = {
    apiVersion = "v1"
    kind       = "Secret"
    metadata   = { name = "credentials", namespace = "vendor" }
    stringData = { username = "sync" }
  }

  secret_data_wo         = { token = var.updated ? "second" : "first" }
  secret_data_wo_version = var.updated ? 2 : 1
}

resource "kubesync_bundle" "shop" {
  name           = "shop"
  secret_data_wo = { "shop/database" = { password = "example" } }

  manifests = <<-YAML
    apiVersion: v1
    kind: Namespace
    metadata: { name: shop }
    ---
    apiVersion: v1
    kind: Secret
    metadata: { name: database, namespace: shop }
    stringData: { user: shop }
    ---
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: { name: data, namespace: shop }
    spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1024Mi } } }
    ---
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: gadgets.acme.com }
    spec:
      group: acme.com
      scope: Namespaced
      names: { kind: Gadget, plural: gadgets }
      versions:
        - name: v1
          served: true
          storage: true
          schema: { openAPIV3Schema: { type: object, properties: { size: { type: integer } } } }
    ---
    apiVersion: acme.com/v1
    kind: Gadget
    metadata: { name: stays, namespace: shop }
    size: ${var.updated ? 2 : 1}
    %{if !var.updated}
    ---
    apiVersion: acme.com/v1
    kind: Gadget
    metadata: { name: leaves, namespace: shop }
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: { name: leaves, namespace: vendor }
    ---
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: { name: leaves, namespace: shop }
    spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
    %{endif}
  YAML
}

resource "kubesync_root_sync" "it" {
  name            = "root-sync"
  source_format   = "unstructured"
  deletion_policy = "Foreground"
  wait_for_commit = var.commit
  labels          = var.updated ? null : { legacy = "yes" }

  git {
    repo   = var.repository
    branch = "main"
    dir    = "root"
    period = "1s"
  }
}

resource "kubesync_repo_sync" "it" {
  name            = "repo-sync"
  namespace       = "vendor"
  wait_for_commit = var.commit

  git {
    repo   = var.repository
    branch = "main"
    dir    = "repo"
    period = var.updated ? "2s" : "1s"
  }
}

resource "kubesync_patch" "web" {
  api_version = "apps/v1"
  kind        = "Deployment"
  namespace   = "vendor"
  name        = "web"
  absent      = ["/metadata/labels/legacy"]

  patch = <<-YAML
    spec:
      ${var.updated ? "" : "replicas: 5"}
      template:
        spec:
          containers:
            - { name: app, image: "app:${var.updated ? 3 : 2}", env: [{ name: A, $patch: delete }] }
  YAML
}

# A Secret's undo record is in a companion Secret.
resource "kubesync_patch" "licence" {
  api_version = "v1"
  kind        = "Secret"
  namespace   = "vendor"
  name        = "licence"
  patch       = { stringData = var.updated ? { key = "paid" } : { key = "paid", seats = "50" } }
}

resource "kubesync_operator_config" "it" {
  namespace = "vendor"

  collection {
    compression = var.updated ? null : "none"
    kubelet_scraping { interval = "30s" }
  }
}

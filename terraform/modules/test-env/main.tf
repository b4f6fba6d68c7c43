terraform {
  required_version = ">= 1.5"

  required_providers {
    kubesync = { source = "terraform.local/local/kubesync" }
  }
}

resource "kubesync_cluster" "this" {
  name        = var.name
  backend     = var.backend
  node_image  = var.kind.node_image
  workers     = var.kind.workers
  kind_config = var.kind.config
  load_images = var.kind.load_images
}

resource "kubesync_engine" "this" {
  kubeconfig           = kubesync_cluster.this.kubeconfig
  config_sync_manifest = var.config_sync_manifest
}

resource "kubesync_git_repository" "this" {
  files = var.files
  # Config Sync runs as pods, which cannot read this machine's files.
  kubeconfig = var.config_sync_manifest == null ? null : kubesync_cluster.this.kubeconfig
}

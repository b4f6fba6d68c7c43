# A test cluster with an engine and a git repository; on it, a RootSync, a RepoSync and a patched OperatorConfig.

terraform {
  required_providers {
    kubesync = { source = "terraform.local/local/kubesync" }
  }
}

# A provider cannot be configured from its own resources, so a second, unconfigured one makes the cluster.
provider "kubesync" {
  alias = "infra"
}

module "env" {
  source    = "../../modules/test-env"
  providers = { kubesync = kubesync.infra }

  name    = var.name
  backend = var.backend
  files   = { for file in fileset("${path.module}/repository", "**") : file => file("${path.module}/repository/${file}") }
}

provider "kubesync" {
  kubeconfig = module.env.kubeconfig
}

# If the cluster has to be made again, so has everything in it.
resource "terraform_data" "cluster" {
  triggers_replace = module.env.cluster_id
}

resource "kubesync_root_sync" "platform" {
  name            = "root-sync"
  source_format   = "unstructured"
  wait_for_commit = module.env.commit

  git {
    repo   = module.env.repository_url
    branch = "main"
    dir    = "platform"
    period = "1s"
  }

  lifecycle { replace_triggered_by = [terraform_data.cluster] }
}

# The RootSync makes this namespace, and gives the RepoSync its rights there.
resource "kubesync_repo_sync" "shop" {
  name            = "repo-sync"
  namespace       = "shop"
  wait_for_commit = module.env.commit

  git {
    repo   = module.env.repository_url
    branch = "main"
    dir    = "shop"
    period = "1s"
  }

  depends_on = [kubesync_root_sync.platform]
  lifecycle { replace_triggered_by = [terraform_data.cluster] }
}

# GKE makes the OperatorConfig itself. On a test cluster, this stands in for it.
resource "kubesync_bundle" "managed_prometheus" {
  name      = "managed-prometheus"
  manifests = file("${path.module}/managed-prometheus.yaml")

  lifecycle { replace_triggered_by = [terraform_data.cluster] }
}

resource "kubesync_operator_config" "this" {
  collection {
    external_labels = { team = "platform" }

    # Delete the next line, and the next apply stops the scraping.
    kubelet_scraping { interval = "30s" }
  }

  depends_on = [kubesync_bundle.managed_prometheus]
  lifecycle { replace_triggered_by = [terraform_data.cluster] }
}

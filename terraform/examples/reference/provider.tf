terraform {
  required_providers {
    kubesync = { source = "terraform.local/local/kubesync" }
  }
}

provider "kubesync" {
  config_path    = "~/.kube/config"
  config_context = "staging"

  # Resources pick this one with `cluster = "eu"`.
  cluster "eu" {
    host                   = "https://eu.example.com"
    cluster_ca_certificate = "-----BEGIN CERTIFICATE-----…"

    exec {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = "gke-gcloud-auth-plugin"
    }
  }
}

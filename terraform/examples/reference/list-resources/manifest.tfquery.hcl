list "kubesync_manifest" "found" {
  provider = kubesync

  config {
    api_version    = "apps/v1"
    kind           = "Deployment"
    namespace      = "shop"
    label_selector = "team=checkout"
  }
}

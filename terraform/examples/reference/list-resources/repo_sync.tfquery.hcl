list "kubesync_repo_sync" "found" {
  provider = kubesync

  config {
    namespace = "shop"
  }
}

list "kubesync_root_sync" "found" {
  provider = kubesync

  config {
    label_selector = "fleet=prod"
  }
}

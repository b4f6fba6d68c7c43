resource "kubesync_root_sync" "platform" {
  name          = "root-sync"
  source_format = "unstructured"

  git {
    repo   = "https://git.example.com/platform"
    branch = "main"
    auth   = "token"
    secret_ref { name = "git-creds" }
  }

  override { api_server_timeout = "30s" }
}

# To take over one that exists: terraform import kubesync_root_sync.platform root-sync

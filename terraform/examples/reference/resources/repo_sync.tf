resource "kubesync_repo_sync" "shop" {
  name      = "repo-sync"
  namespace = "shop"

  helm {
    repo    = "oci://registry.example.com/charts"
    chart   = "shop"
    version = "1.4.2"
    values  = { replicas = 2 }
  }
}

# To take over one that exists: terraform import kubesync_repo_sync.shop shop/repo-sync

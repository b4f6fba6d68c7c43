resource "kubesync_git_repository" "config" {
  files = {
    "shop.yaml" = yamlencode({ apiVersion = "v1", kind = "Namespace", metadata = { name = "shop" } })
  }
}

resource "kubesync_patch" "dns" {
  api_version = "apps/v1"
  kind        = "Deployment"
  namespace   = "kube-system"
  name        = "coredns"
  patch       = { spec = { replicas = 5 } }
  absent      = ["/metadata/labels/legacy"]
}

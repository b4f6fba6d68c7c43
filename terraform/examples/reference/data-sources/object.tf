data "kubesync_object" "gateway" {
  api_version = "v1"
  kind        = "Service"
  namespace   = "ingress"
  name        = "gateway"

  wait_for {
    fields = { "status.loadBalancer.ingress[0].ip" = "*" }
  }
}

output "address" {
  value = data.kubesync_object.gateway.object.status.loadBalancer.ingress[0].ip
}

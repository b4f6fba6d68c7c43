resource "kubesync_bundle" "ingress" {
  name             = "ingress"
  namespace        = "ingress"
  create_namespace = true
  wait             = true

  helm {
    chart      = "ingress-nginx"
    repository = "https://kubernetes.github.io/ingress-nginx"
    version    = "4.12.1"
    values     = [yamlencode({ controller = { replicaCount = 2 } })]
  }

  # An autoscaler decides this after the install.
  override {
    kind          = "Deployment"
    ignore_fields = ["spec.replicas"]
  }
}

resource "kubesync_bundle" "platform" {
  name = "platform"
  path = "${path.module}/manifests"
}

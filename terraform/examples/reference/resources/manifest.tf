resource "kubesync_manifest" "certificate" {
  manifest = {
    apiVersion = "cert-manager.io/v1"
    kind       = "Certificate"
    metadata   = { name = "web", namespace = "shop" }
    spec       = { secretName = "web-tls", dnsNames = ["shop.example.com"], issuerRef = { name = "ca" } }
  }

  wait_for { conditions = ["Ready"] }
}

# To take over one that exists:
# terraform import kubesync_manifest.certificate cert-manager.io/v1/Certificate/shop/web

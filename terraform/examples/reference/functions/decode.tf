variable "release" {
  type = string
}

resource "kubesync_manifest" "release" {
  for_each = provider::kubesync::decode(var.release)
  manifest = each.value
}

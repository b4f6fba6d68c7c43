resource "kubesync_bundle" "platform" {
  name      = "platform"
  manifests = [for name in fileset(path.module, "manifests/*.yaml") : file("${path.module}/${name}")]
}

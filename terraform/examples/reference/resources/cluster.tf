resource "kubesync_cluster" "test" {
  name    = "test"
  backend = "local"
}

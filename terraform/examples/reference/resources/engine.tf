resource "kubesync_cluster" "test" {
  name = "test"
}

resource "kubesync_engine" "test" {
  kubeconfig = kubesync_cluster.test.kubeconfig
}

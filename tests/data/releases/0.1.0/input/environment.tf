variable "updated" {
  default = false
}

resource "kubesync_cluster" "it" {
  name = "frozen"
}

resource "kubesync_engine" "it" {
  kubeconfig = kubesync_cluster.it.kubeconfig
}

locals {
  files = {
    for path in concat(["root/stays", "repo/stays"], var.updated ? [] : ["root/leaves", "repo/leaves"]) :
    "${path}.yaml" => yamlencode({
      apiVersion = "v1"
      kind       = "ConfigMap"
      metadata   = { name = replace(path, "/", "-"), namespace = "vendor" }
    })
  }
}

resource "kubesync_git_repository" "it" {
  files = local.files
}

output "repository" {
  value = kubesync_git_repository.it.url
}

output "commit" {
  value = kubesync_git_repository.it.commit
}

output "kubeconfig" {
  description = "The administrator's kubeconfig. What uses it waits for the engine, and is destroyed before it."
  value       = kubesync_cluster.this.kubeconfig
  sensitive   = true
  depends_on  = [kubesync_engine.this]
}

output "kubeconfig_path" {
  description = "A file that holds the kubeconfig, for kubectl."
  value       = kubesync_cluster.this.kubeconfig_path
}

output "cluster_id" {
  description = "New each time the cluster is made. Replace what lives in the cluster when this changes."
  value       = kubesync_cluster.this.id
}

output "repository_url" {
  description = "The repository's URL. Its branch is main."
  value       = kubesync_git_repository.this.url
}

output "commit" {
  description = "The repository's newest commit."
  value       = kubesync_git_repository.this.commit
}

output "metrics_url" {
  description = "Where the built-in engine serves its metrics."
  value       = kubesync_engine.this.metrics_url
}

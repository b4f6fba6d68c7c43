output "kubeconfig_path" {
  description = "For kubectl's --kubeconfig."
  value       = module.env.kubeconfig_path
}

output "repository_url" {
  description = "The repository that both syncs read."
  value       = module.env.repository_url
}

output "synced_commit" {
  description = "The commit that the RootSync has synced."
  value       = kubesync_root_sync.platform.synced_commit
}

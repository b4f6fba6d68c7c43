data "kubesync_objects" "teams" {
  api_version    = "v1"
  kind           = "Namespace"
  label_selector = "team"
}

output "teams" {
  value = [for namespace in data.kubesync_objects.teams.objects : namespace.metadata.name]
}

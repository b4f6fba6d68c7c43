resource "google_artifact_registry_repository" "this" {
  for_each = merge(
    { private = "config-sync-test-private", helm = "config-sync-test-ar-helm" },
    var.prow != null ? { public = "config-sync-test-public" } : {},
  )

  project       = google_project_service.api["artifactregistry"].project
  location      = var.registry_location
  repository_id = each.value
  format        = "DOCKER"
}

resource "google_sourcerepo_repository" "this" {
  for_each = var.source_repositories

  project = google_project_service.api["sourcerepo"].project
  name    = each.key
}

resource "google_secure_source_manager_instance" "this" {
  count = local.has_source_manager ? 1 : 0

  project         = google_project_service.api["securesourcemanager"].project
  location        = var.secure_source_manager_region
  instance_id     = "configsync-test"
  deletion_policy = "DELETE"
}

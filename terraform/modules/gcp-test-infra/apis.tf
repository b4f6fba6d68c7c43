locals {
  has_source_repositories = length(var.source_repositories) > 0
  has_source_manager      = var.secure_source_manager_region != null

  apis = concat(
    ["artifactregistry", "compute", "container", "iam", "logging", "monitoring", "secretmanager"],
    local.has_source_repositories ? ["sourcerepo"] : [],
    local.has_source_manager ? ["securesourcemanager"] : [],
    var.prow != null ? ["gkehub"] : [],
  )
}

# Resources take their project from the API that they need, so one apply is enough.
resource "google_project_service" "api" {
  for_each = toset(local.apis)

  project            = var.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

locals {
  runner_roles = var.prow == null ? [] : concat(
    ["artifactregistry.admin", "container.admin", "gkehub.admin", "secretmanager.admin"],
    ["logging.viewer", "monitoring.viewer"],
    local.has_source_repositories ? ["source.admin"] : [],
    local.has_source_manager ? ["securesourcemanager.admin"] : [],
  )

  # A /15 for each region and a /20 for each subnet, so adding either moves no range.
  subnets = var.prow == null ? {} : merge([
    for position, region in var.prow.regions : {
      for number in range(var.prow.subnets_per_region) :
      "prow-e2e-${region}-${number + 1}" => { region = region, range = cidrsubnet(cidrsubnet("10.0.0.0/8", 7, position), 5, number) }
    }
  ]...)
}

resource "google_compute_network" "prow" {
  count = var.prow != null ? 1 : 0

  project                 = google_project_service.api["compute"].project
  name                    = "prow-e2e-network-1"
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "prow" {
  for_each = local.subnets

  project                  = var.project
  name                     = each.key
  network                  = google_compute_network.prow[0].id
  region                   = each.value.region
  ip_cidr_range            = each.value.range
  private_ip_google_access = false
}

resource "google_project_iam_member" "runner" {
  for_each = toset(local.runner_roles)

  project = var.project
  role    = "roles/${each.key}"
  member  = "serviceAccount:${var.prow.runner}"

  depends_on = [google_project_service.api]
}

# Tests of `auth: token` make a key for the registry's reader.
resource "google_service_account_iam_member" "runner_keys" {
  count = var.prow != null ? 1 : 0

  service_account_id = google_service_account.this["e2e-test-ar-reader"].name
  role               = "roles/iam.serviceAccountKeyAdmin"
  member             = "serviceAccount:${var.prow.runner}"
}

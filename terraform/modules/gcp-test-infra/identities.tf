locals {
  # Config Sync derives a reconciler's ServiceAccount from its sync.
  reconcilers = concat(
    [for name in var.root_syncs : name == "root-sync" ? "root-reconciler" : "root-reconciler-${name}"],
    [
      for sync in var.repo_syncs :
      "ns-reconciler-${sync.namespace}${sync.name == "repo-sync" ? "" : "-${sync.name}-${length(sync.name)}"}"
    ],
  )
  reconciler_pods = [for name in local.reconcilers : "config-management-system/${name}"]

  # Each Google service account, its roles, and the Kubernetes ServiceAccounts that may act as it.
  accounts = merge(
    {
      e2e-test-ar-reader     = { roles = ["artifactregistry.reader"], pods = local.reconciler_pods }
      e2e-test-metric-writer = { roles = ["monitoring.metricWriter"], pods = ["config-management-monitoring/default"] }
    },
    local.has_source_repositories ? {
      e2e-test-csr-reader = { roles = ["source.reader"], pods = local.reconciler_pods }
    } : {},
    local.has_source_manager ? {
      e2e-ssm-reader-sa = {
        roles = ["securesourcemanager.instanceAccessor", "securesourcemanager.repoReader"]
        pods  = local.reconciler_pods
      }
    } : {},
  )

  read_roles    = concat(["artifactregistry.reader"], local.has_source_repositories ? ["source.reader"] : [])
  workload_pool = "${var.project}.svc.id.goog"
}

resource "google_service_account" "this" {
  for_each = local.accounts

  project    = google_project_service.api["iam"].project
  account_id = each.key
}

resource "google_project_iam_member" "account" {
  for_each = merge([
    for name, account in local.accounts : { for role in account.roles : "${name} ${role}" => { name = name, role = role } }
  ]...)

  project = var.project
  role    = "roles/${each.value.role}"
  member  = google_service_account.this[each.value.name].member
}

resource "google_service_account_iam_member" "workload" {
  for_each = merge([
    for name, account in local.accounts : { for pod in account.pods : "${name} ${pod}" => { name = name, pod = pod } }
  ]...)

  service_account_id = google_service_account.this[each.value.name].name
  role               = "roles/iam.workloadIdentityUser"
  member             = "serviceAccount:${local.workload_pool}[${each.value.pod}]"

  depends_on = [google_project_service.api["container"]]
}

# For `auth: k8sserviceaccount`.
resource "google_project_iam_member" "direct_reader" {
  for_each = { for pair in setproduct(var.direct_readers, local.read_roles) : join(" ", pair) => pair }

  project = google_project_service.api["container"].project
  role    = "roles/${each.value[1]}"
  member  = "serviceAccount:${local.workload_pool}[config-management-system/${each.value[0]}]"
}

data "google_compute_default_service_account" "nodes" {
  project = google_project_service.api["compute"].project

  depends_on = [google_project_service.api]
}

# For `auth: gcenode`, and for the nodes' own logs and metrics.
resource "google_project_iam_member" "nodes" {
  for_each = toset(concat(local.read_roles, ["logging.logWriter", "monitoring.metricWriter"]))

  project = var.project
  role    = "roles/${each.key}"
  member  = data.google_compute_default_service_account.nodes.member
}

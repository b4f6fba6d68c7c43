output "service_accounts" {
  description = "Each account's email address, by its ID."
  value       = { for name, account in google_service_account.this : name => account.email }
}

output "reconcilers" {
  description = "The Kubernetes ServiceAccounts that may act as the reader accounts."
  value       = local.reconcilers
}

output "registries" {
  description = "Each Artifact Registry repository's address, by its purpose."
  value = {
    for purpose, repository in google_artifact_registry_repository.this :
    purpose => "${repository.location}-docker.pkg.dev/${repository.project}/${repository.repository_id}"
  }
}

output "source_repositories" {
  description = "Each Cloud Source Repository's URL, by its name."
  value       = { for name, repository in google_sourcerepo_repository.this : name => repository.url }
}

output "secure_source_manager" {
  description = "The full name of the Secure Source Manager instance, if there is one."
  value       = one(google_secure_source_manager_instance.this[*].name)
}

output "network" {
  description = "The name of the network for periodic jobs, if there is one."
  value       = one(google_compute_network.prow[*].name)
}

output "subnets" {
  description = "Each subnet's region and range, by its name. Give each periodic job its own."
  value       = { for name, subnet in google_compute_subnetwork.prow : name => { region = subnet.region, range = subnet.ip_cidr_range } }
}

variable "project" {
  description = "The ID of the project that the tests run in. Use one that holds nothing else."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", var.project))
    error_message = "Give the project's ID, such as acme-e2e, and not its name or number."
  }
}

variable "root_syncs" {
  description = "The names of the RootSyncs whose reconcilers may act as the reader accounts."
  type        = set(string)
  default     = ["root-sync"]
}

variable "repo_syncs" {
  description = "The RepoSyncs whose reconcilers may act as the reader accounts."
  type        = set(object({ namespace = string, name = optional(string, "repo-sync") }))
  default     = []
}

variable "direct_readers" {
  description = "Reconcilers, by the name of their Kubernetes ServiceAccount, that may read sources under their own identity."
  type        = set(string)
  default     = ["root-reconciler"]
}

variable "registry_location" {
  description = "Where the Artifact Registry repositories are."
  type        = string
  default     = "us"
}

variable "source_repositories" {
  description = "Cloud Source Repositories to create. Google offers that product only to organizations that already use it."
  type        = set(string)
  default     = []
}

variable "secure_source_manager_region" {
  description = "Where to create a Secure Source Manager instance, which is billed by the month. Null creates none."
  type        = string
  default     = null
}

variable "prow" {
  description = "Adds what periodic jobs need: rights for the account that runs them, and a subnet for each job. Null is the set-up for one developer."
  type = object({
    runner             = string
    regions            = optional(list(string), ["us-central1", "us-west1"])
    subnets_per_region = optional(number, 11)
  })
  default = null

  validation {
    condition     = var.prow == null || can(regex("^[^@:]+@[^@]+\\.gserviceaccount\\.com$", var.prow.runner))
    error_message = "prow.runner must be a service account's email address, without a prefix."
  }

  validation {
    condition     = var.prow == null || can(index(range(1, 33), var.prow.subnets_per_region))
    error_message = "prow.subnets_per_region must be a whole number from 1 to 32."
  }

  validation {
    condition     = try(length(distinct(var.prow.regions)) == length(var.prow.regions), true)
    error_message = "prow.regions must not repeat a region."
  }
}

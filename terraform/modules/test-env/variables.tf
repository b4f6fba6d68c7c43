variable "name" {
  description = "The cluster's name in `kubesync ls`."
  type        = string
}

variable "files" {
  description = "The repository's files: each one's content, by its path."
  type        = map(string)
  default     = {}
}

variable "backend" {
  description = "\"local\" or \"kind\"."
  type        = string
  default     = "local"
}

variable "kind" {
  description = "Settings for the backend \"kind\", as in kubesync_cluster."
  type = object({
    node_image  = optional(string)
    workers     = optional(number)
    config      = optional(string)
    load_images = optional(list(string))
  })
  default = {}
}

variable "config_sync_manifest" {
  description = "The file or URL of a Config Sync release, to use instead of the built-in engine. Its pods cannot read this module's repository."
  type        = string
  default     = null
}

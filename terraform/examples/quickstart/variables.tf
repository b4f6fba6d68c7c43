variable "name" {
  description = "The cluster's name in `kubesync ls`."
  type        = string
  default     = "quickstart"
}

variable "backend" {
  description = "\"local\" or \"kind\"."
  type        = string
  default     = "local"
}

//! A Terraform provider for Config Sync, reversible patches and manifests.

//! The types of Config Sync and Managed Prometheus, their validation, and the sync verdict.

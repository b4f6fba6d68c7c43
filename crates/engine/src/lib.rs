//! The built-in sync engine, a reconciler for Config Sync's API.

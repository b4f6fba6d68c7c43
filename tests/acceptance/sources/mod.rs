//! Fetching and rendering with the real programs, and the servers that scenarios publish to. None needs a cluster.

mod kustomize;
mod registry;
mod ssh;

//! Runs sync scenarios against real Kubernetes clusters.

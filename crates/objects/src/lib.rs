//! Read, compare, apply, prune, patch and wait for Kubernetes objects.

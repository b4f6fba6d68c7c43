//! Clusters, runs and reports.

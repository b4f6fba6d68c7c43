//! Acceptance tests that drive the real binaries.

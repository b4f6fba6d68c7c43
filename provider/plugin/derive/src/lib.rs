//! The derive macro for blocks of configuration.

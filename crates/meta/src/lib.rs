//! Kubernetes' own names, quantities, durations and schemas. Nothing here does I/O.

pub mod duration;
pub mod keys;
mod prometheus;
pub mod quantity;
pub mod reference;
pub mod schema;

//! From a sync's source to the objects that it wants applied.

mod check;
pub mod fetch;
pub mod inputs;
pub mod origin;
pub mod plan;
pub mod read;
mod relocate;

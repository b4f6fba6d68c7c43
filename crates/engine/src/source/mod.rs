//! From a sync's source to a folder of plain files.

pub mod fetch;
pub mod inputs;
pub mod origin;
mod relocate;

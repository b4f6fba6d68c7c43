//! One module for each resource, and the parts that two of them share.

pub mod bundle;
pub mod manifest;
mod moved;
pub mod operator_config;
mod owning;
pub mod patch;
mod patch_embedded;
mod patch_plan;
mod patching;
pub mod sync;
pub mod test_env;

//! The record of a [`Run`], and its renderings. Each is a pure function; [`Artifacts`] writes them down.

mod artifacts;
pub mod console;
pub mod github;
pub mod history;
mod html;
mod junit;
mod matrix;
mod model;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use artifacts::{Artifacts, Error, load};
pub use model::{Case, Grade, Role, Run, Shard};

/// A duration as people read it: `0.25s`, `12.3s` or `2m05s`.
fn seconds(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{:.2}s", duration.as_secs_f64()),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        whole => format!("{}m{:02}s", whole / 60, whole % 60),
    }
}

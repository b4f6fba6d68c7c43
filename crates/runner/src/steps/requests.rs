//! What `hold` and `fault` share: the requests that they are for.

use kubesync_scenario::require;
use schemars::JsonSchema;
use serde::Deserialize;

/// What a request does.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    /// Gets or lists.
    Read,
    /// Watches.
    Watch,
    /// Creates, updates or patches.
    Write,
    /// Deletes.
    Delete,
}

impl From<Verb> for kubesync_proxy::Verb {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Read => Self::Read,
            Verb::Watch => Self::Watch,
            Verb::Write => Self::Write,
            Verb::Delete => Self::Delete,
        }
    }
}

pub fn check_resource(resource: &str) -> Result<(), String> {
    let is_plural = !resource.is_empty()
        && resource.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-/".contains(c));
    require(
        is_plural || resource.contains("${"),
        "`resource` is a plural in lower case and without its group, such as `configmaps`",
    )
}

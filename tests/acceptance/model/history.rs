//! A history as text: a line of JSON for each event, and comments that say what came of it.

use serde::{Deserialize, Serialize};

use super::{config::Edit, faults::Disturbance, writers::Write};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Event {
    /// What `$NS` stands for. It matters only where a label that was derived from it is copied.
    Namespace(String),
    Write(Write),
    Step(Step),
}

/// Edits to one state's configuration, and then one command, which is repeated as its refusals advise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'static"))]
pub struct Step {
    pub state: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub destroy: bool,
    pub edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disturbance: Option<Disturbance>,
}

pub fn parse(text: &'static str) -> Vec<Event> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"))).collect()
}

//! Spells a list item or a map entry so that it fits the text around it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tree::read_word;
use crate::{Step, yaml::as_json};

/// How a list or a map is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Layout {
    /// YAML with dashes and indentation.
    Block,
    /// YAML between brackets.
    Flow,
    Json,
}

/// The text of a list item or a map entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Piece {
    /// With its dash or key.
    pub source: String,
    pub layout: Layout,
    /// Of its first line.
    pub indentation: usize,
    /// Its value, for when the document has been given another layout since.
    pub json: String,
}

impl Piece {
    /// Between brackets it takes one line, unless it is to be `roomy` JSON.
    pub fn new(step: &Step, value: &Value, layout: Layout, roomy: bool) -> Self {
        let json = as_json(value);
        let source = match layout {
            Layout::Block => block(step, value),
            // The pretty printer leaves characters unescaped that YAML takes for line breaks.
            Layout::Json if roomy && json.is_ascii() => labelled(step, &format!("{value:#}"), layout),
            _ => labelled(step, &json, layout),
        };
        Self { source, layout, indentation: 0, json }
    }

    /// The text to put where a line has that indentation.
    pub fn fitted(&self, step: &Step, layout: Layout, indentation: usize) -> String {
        if layout == self.layout {
            shift(&self.source, self.indentation, indentation)
        } else {
            self.on_one_line(step, layout)
        }
    }

    /// A spelling that means the same whatever stands around it.
    pub fn on_one_line(&self, step: &Step, layout: Layout) -> String {
        labelled(step, &self.json, layout)
    }
}

fn labelled(step: &Step, value: &str, layout: Layout) -> String {
    match (step, layout) {
        (Step::Field(name), Layout::Block) => format!("{}: {value}", string(name)),
        (Step::Field(name), _) => format!("{}: {value}", as_json(&name.as_str().into())),
        (_, Layout::Block) => format!("- {value}"),
        _ => value.to_owned(),
    }
}

fn block(step: &Step, value: &Value) -> String {
    let lines: Vec<_> = match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().map(|(name, field)| block(&Step::field(name), field)).collect()
        }
        Value::Array(items) if !items.is_empty() => items.iter().map(|item| block(&Step::Index(0), item)).collect(),
        Value::String(text) => return labelled(step, &string(text), Layout::Block),
        _ => return labelled(step, &as_json(value), Layout::Block),
    };
    let body = shift(&lines.join("\n"), 0, 2);
    if let Step::Field(name) = step { format!("{}:\n  {body}", string(name)) } else { format!("- {body}") }
}

/// Without quotes only if no version of YAML takes it for anything but this string.
fn string(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@+={}".contains(c))
        && !text.ends_with(':')
        && !text.eq_ignore_ascii_case("null")
        && read_word(&text.to_ascii_lowercase()).is_string();
    if is_word { text.to_owned() } else { as_json(&text.into()) }
}

/// Moves all lines but the first from one indentation to another.
fn shift(text: &str, from: usize, to: usize) -> String {
    let line = |(number, line): (usize, &str)| {
        if number == 0 || line.is_empty() || from == to {
            return line.to_owned();
        }
        let spaces = line.bytes().take(from).take_while(|byte| *byte == b' ').count();
        " ".repeat(to) + &line[spaces..]
    };
    text.lines().enumerate().map(line).collect::<Vec<_>>().join("\n")
}

//! What `terraform -json` said about one run.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::config::{Id, id_at};

/// What the plan showed for a resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
}

/// How far the apply got with a resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Untouched,
    Failed,
    Done,
}

pub struct Diagnostic {
    pub resource: Option<Id>,
    pub text: String,
}

#[derive(Default)]
pub struct Transcript {
    pub succeeded: bool,
    pub planned: BTreeMap<Id, Action>,
    pub imported: BTreeSet<Id>,
    /// The resources whose destroy completed, as part of a replacement or not.
    pub destroyed: BTreeSet<Id>,
    pub warnings: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
    progress: BTreeMap<Id, Progress>,
    /// All of it, for people.
    pub text: String,
}

impl Transcript {
    pub fn parse(succeeded: bool, output: &str) -> Self {
        let mut transcript = Self { succeeded, ..Self::default() };
        let mut imports = BTreeSet::new();
        for line in output.lines() {
            let message: Value = serde_json::from_str(line).unwrap_or_default();
            let text = |pointer| message.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let mut shown = message["@message"].as_str().unwrap_or(line).to_owned();
            match text("/type") {
                "planned_change" => {
                    let id = id_at(text("/change/resource/addr")).unwrap();
                    imports.extend(message.pointer("/change/importing").map(|_| id));
                    transcript.planned.extend(Action::parse(text("/change/action")).map(|action| (id, action)));
                }
                "apply_start" => {
                    transcript.progress.insert(id_at(text("/hook/resource/addr")).unwrap(), Progress::Failed);
                }
                "apply_complete" => {
                    transcript.complete(id_at(text("/hook/resource/addr")).unwrap(), text("/hook/action"));
                }
                "diagnostic" if text("/diagnostic/summary").contains("development overrides") => continue,
                "diagnostic" => {
                    let address = text("/diagnostic/address");
                    shown = format!("{shown} ({address})\n{}", text("/diagnostic/detail"));
                    let is_error = text("/diagnostic/severity") == "error";
                    let list = if is_error { &mut transcript.errors } else { &mut transcript.warnings };
                    list.push(Diagnostic { resource: id_at(address), text: shown.clone() });
                }
                "version" | "refresh_start" | "refresh_complete" | "outputs" => continue,
                _ => {}
            }
            transcript.text.extend([&shown, "\n"]);
        }
        // A plan that fails shows its imports too.
        if succeeded || !transcript.progress.is_empty() {
            transcript.imported = imports;
        }
        transcript
    }

    fn complete(&mut self, id: Id, action: &str) {
        if action == "delete" {
            self.destroyed.insert(id);
        }
        if action != "delete" || self.planned.get(&id) != Some(&Action::Replace) {
            self.progress.insert(id, Progress::Done);
        }
    }

    pub fn progress(&self, id: Id) -> Progress {
        self.progress.get(&id).copied().unwrap_or(Progress::Untouched)
    }

    /// Whether the plan showed that the resource is destroyed or replaced.
    pub fn shows_destroy(&self, id: Id) -> bool {
        matches!(self.planned.get(&id), Some(Action::Delete | Action::Replace))
    }

    pub fn advises(&self, words: &str) -> bool {
        self.errors.iter().any(|error| error.text.contains(words))
    }

    pub fn warns_of(&self, name: &str) -> bool {
        self.warnings.iter().any(|warning| warning.text.contains(name))
    }
}

impl Action {
    fn parse(text: &str) -> Option<Self> {
        match text {
            "create" => Some(Self::Create),
            "update" => Some(Self::Update),
            "replace" => Some(Self::Replace),
            "delete" => Some(Self::Delete),
            _ => None,
        }
    }
}

//! The one place where credentials and Secrets' values are taken out of what a scenario reports.

use std::{cell::RefCell, collections::BTreeSet, sync::LazyLock};

use kubesync_objects::{Object, ObjectRef, secret::HIDDEN};
use kubesync_scenario::placeholder::{Vars, names_a_secret};
use regex::Regex;
use serde_json::Value;

use crate::outcome::{Outcome, Verdict};

/// A shorter line of a value, such as a closing brace, says nothing and is everywhere.
const MIN_LINE: usize = 8;

/// Credentials that are known by their shape, since a script can print ones that we have never seen: a kubeconfig's,
/// a JSON Web Token, and a private key as PEM or as that in base64. The groups hold what goes before one.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r#"((?:client-key-data|[ "{-]token|[ "{]password|client-secret)"?: ?"?)[\w+/=.~-]{8,}"#,
        r"(Bearer )[\w+/=.~-]{16,}",
        r"eyJ[\w-]+\.eyJ[\w.-]+",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\]*",
        r"LS0tLS1CRUdJTi[\w+/=]+",
    ];
    Regex::new(&format!("(?-u){}", shapes.join("|"))).expect("valid patterns")
});

/// The values that a scenario has come across, and that no report may show.
#[derive(Default)]
pub struct Secrets(RefCell<BTreeSet<String>>);

impl Secrets {
    pub fn add(&self, value: &str) {
        // Output is quoted line by line, and a script's output ends in a line break.
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE);
        self.0.borrow_mut().extend([value, value.trim()].into_iter().chain(lines).map(str::to_owned));
    }

    /// Notes the variables whose names say that they are secret.
    pub fn add_from_vars(&self, vars: &Vars) {
        let secret = vars.iter().filter(|(name, _)| names_a_secret(name));
        secret.filter_map(|(_, value)| value.as_str()).for_each(|value| self.add(value));
    }

    /// Notes the values that another has.
    pub fn add_all(&self, other: &Self) {
        self.0.borrow_mut().extend(other.0.borrow().iter().cloned());
    }

    /// Notes a Secret's values. Any other object has none.
    pub fn add_from(&self, object: &Object) {
        for field in ["data", "stringData"].into_iter().filter(|_| object.is_secret()) {
            let values = object.json()[field].as_object().into_iter().flat_map(serde_json::Map::values);
            values.filter_map(Value::as_str).for_each(|value| self.add(value));
        }
        object.is_secret().then(|| object.secret_texts()).iter().flatten().for_each(|(_, text)| self.add(text));
    }

    /// Notes the literals of a kustomization's `secretGenerator`, which Kustomize repeats in its errors.
    pub fn add_from_kustomization(&self, kustomization: &Value) {
        let generators = kustomization["secretGenerator"].as_array().into_iter().flatten();
        for literal in generators.filter_map(|it| it["literals"].as_array()).flatten().filter_map(Value::as_str) {
            self.add(literal.split_once('=').map_or(literal, |(_, value)| value));
        }
    }

    /// Replaces each value, in any of its usual spellings.
    pub fn scrubber(&self) -> impl Fn(&mut String) + use<> {
        let mut all = Object::new(&ObjectRef::new("v1", "Secret", None, "all"));
        // The git server's user name is no secret, and is a common word here.
        let values = self.0.borrow();
        let values = values.iter().filter(|value| !["kubesync", "a3ViZXN5bmM="].contains(&value.as_str()));
        all.json_mut()["stringData"] =
            values.zip(0..).map(|(value, key): (_, u32)| (key.to_string(), value.clone())).collect();
        let scrub = all.scrubber();
        move |text| *text = CREDENTIAL.replace_all(&scrub(text), format!("${{1}}${{2}}{HIDDEN}")).into_owned()
    }

    /// Every text of an outcome passes through here before anything prints or stores it.
    pub fn redact(&self, outcome: &mut Outcome) {
        let Outcome { verdict, steps, events, warnings, dirty: _ } = outcome;
        let mut texts: Vec<_> = steps.iter_mut().map(|step| &mut step.title).chain(warnings).collect();
        texts.extend(events.iter_mut().map(|event| &mut event.text));
        if let Verdict::Failed(failure) | Verdict::Broken(failure) = verdict {
            texts.push(&mut failure.message);
            texts.extend(failure.evidence.iter_mut().map(|evidence| &mut evidence.text));
        }
        texts.into_iter().for_each(self.scrubber());
    }
}

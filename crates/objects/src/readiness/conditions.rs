//! The conditions in an object's status.

use std::fmt;

use serde_json::Value;

use super::{Rules, Status};
use crate::Object;

/// One item of `status.conditions`.
#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    object: &'a Object,
    json: &'a Value,
}

impl<'a> Condition<'a> {
    pub fn kind(self) -> &'a str {
        self.text("type")
    }

    pub fn status(self) -> &'a str {
        self.text("status")
    }

    pub fn reason(self) -> &'a str {
        self.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.text("message")
    }

    pub fn is_true(self) -> bool {
        self.status() == "True"
    }

    pub fn is_false(self) -> bool {
        self.status() == "False"
    }

    /// Whether it says which generation it is about.
    pub fn is_dated(self) -> bool {
        self.json["observedGeneration"].is_i64()
    }

    /// The verdict that this condition gives. By the strict rules, one about an earlier generation gives none yet.
    pub fn unless_outdated(self, verdict: Status, rules: Rules) -> Status {
        if rules == Rules::Strict && is_outdated(self.object, self.json) {
            return Status::InProgress(format!("condition {} is about an earlier generation", self.kind()));
        }
        verdict
    }

    /// The controller's reason and message, each after a colon.
    fn explanation(self) -> String {
        [self.reason(), self.message()].into_iter().filter(|text| !text.is_empty()).flat_map(|it| [": ", it]).collect()
    }

    fn text(self, field: &str) -> &'a str {
        self.json[field].as_str().unwrap_or_default()
    }
}

impl fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "condition {} is {}{}", self.kind(), self.status(), self.explanation())
    }
}

pub(super) fn conditions(object: &Object) -> impl Iterator<Item = Condition<'_>> {
    object.json()["status"]["conditions"].as_array().into_iter().flatten().map(|json| Condition { object, json })
}

pub(super) fn condition<'a>(object: &'a Object, kind: &str) -> Option<Condition<'a>> {
    conditions(object).find(|condition| condition.kind() == kind)
}

pub(super) fn generation(object: &Object) -> Option<i64> {
    object.json()["metadata"]["generation"].as_i64()
}

/// Whether a status or a condition describes an older spec.
pub(super) fn is_outdated(object: &Object, status: &Value) -> bool {
    status["observedGeneration"].as_i64().zip(generation(object)).is_some_and(|(observed, latest)| observed < latest)
}

/// The condition has that status, for the current spec.
pub fn has_condition(object: &Object, kind: &str, wanted: &str) -> Result<(), String> {
    let found = condition(object, kind).ok_or_else(|| format!("it has no condition {kind}"))?;
    if is_outdated(object, found.json) || is_outdated(object, &object.json()["status"]) {
        return Err(format!("condition {kind} is about an earlier generation"));
    }
    match found.status() {
        status if status.eq_ignore_ascii_case(wanted) => Ok(()),
        status => Err(format!("condition {kind} is {status}, not {wanted}{}", found.explanation())),
    }
}

//! How a step is written: a map with one action, and keys beside it that modify it.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use kubesync_objects::did_you_mean;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::{
    expression::Expression,
    lint::Lint,
    node::{Error, Node},
    placeholder::{Lookup, Vars},
    values::{Capability, Place, Span},
};

/// The set of all actions. The runner implements it, so that this crate knows none of them.
pub trait Action: Sized + fmt::Display {
    /// Each action's key, and how it is written.
    const FORMS: &[(&str, Form)];

    /// Reads the settings of the action that has this key.
    fn parse(key: &str, settings: &Node) -> Result<Self, Error>;

    /// The schema of those settings.
    fn schema(key: &str, generator: &mut SchemaGenerator) -> Schema;

    /// What it needs of the testbed.
    fn needs(&self) -> &'static [Capability];

    /// Finds a mistake that its type does not rule out.
    fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String>;
}

/// How an action is written.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Which of `as`, `error` and `for` it takes.
    pub modifiers: &'static [&'static str],
    /// The names that it gives to `check` and `save`. Without any, it takes neither.
    pub outputs: &'static [&'static str],
    /// Whether `file: PATH` may stand for its objects.
    pub takes_file: bool,
    /// Whether `timeout` may stand inside it too.
    pub takes_timeout: bool,
    /// Whether it fills its own placeholders, because it has to quote their values.
    pub fills_itself: bool,
}

impl Form {
    /// An action that takes nothing more.
    pub const PLAIN: Self =
        Self { modifiers: &[], outputs: &[], takes_file: false, takes_timeout: false, fills_itself: false };
    /// One that waits.
    pub const WAIT: Self = Self { takes_timeout: true, ..Self::PLAIN };

    /// Whether it takes this key beside it.
    pub(crate) fn takes(&self, modifier: &str) -> bool {
        match modifier {
            "name" | "timeout" => true,
            "check" | "save" => !self.outputs.is_empty(),
            _ => self.modifiers.contains(&modifier),
        }
    }
}

/// The keys that may stand beside an action.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Modifiers {
    /// What reports call the step.
    pub name: Option<String>,
    /// How long the step may take.
    pub timeout: Option<Span>,
    /// The user to act as, such as `system:serviceaccount:NAMESPACE:NAME`.
    #[serde(rename = "as")]
    pub user: Option<String>,
    /// The step must fail, with this text in its error.
    pub error: Option<String>,
    /// What must be true of each of the step's results.
    pub check: Option<Expression>,
    /// Variables for later steps, each with the expression that gives its value.
    pub save: BTreeMap<String, Expression>,
    /// How long what is waited for must then stay so.
    #[serde(rename = "for")]
    pub lasts: Option<Span>,
}

const MODIFIERS: [&str; 7] = ["name", "timeout", "as", "error", "check", "save", "for"];

/// Keys inside an action that make a claim. One that was left blank would claim nothing, and pass.
const CLAIMS: [&str; 11] = [
    "at_least",
    "at_most",
    "code",
    "contains",
    "equals",
    "error",
    "increased_by",
    "lacks",
    "message",
    "reason",
    "stage",
];

/// One action, as it is written and as it reads before the scenario is played.
#[derive(Debug)]
pub struct Step<A> {
    /// The action, with the placeholders that have no value yet.
    pub action: A,
    /// Its modifiers, likewise.
    pub modifiers: Modifiers,
    /// Where it is written.
    pub place: Place,
    /// What its paths are relative to.
    pub folder: PathBuf,
    /// The variables that it has from `each`, `with` and the command line.
    pub vars: Vars,
    pub(crate) written: Written,
}

impl<A: Action> Step<A> {
    /// The step with its placeholders filled.
    pub fn filled(&self, lookup: &mut Lookup<'_>) -> Result<(A, Modifiers), Error> {
        self.written.read(lookup)
    }

    /// A title for reports. It names things, and shows none of their content.
    pub fn title(&self) -> String {
        self.modifiers.name.clone().unwrap_or_else(|| self.action.to_string())
    }
}

/// A step that has been taken apart, and has no types yet.
#[derive(Debug)]
pub(crate) struct Written {
    pub key: &'static str,
    pub form: Form,
    pub settings: Node,
    modifiers: Node,
}

impl Written {
    pub fn of<A: Action>(step: &Node) -> Result<Self, Error> {
        let mut keys = step.entries().map(|(key, _)| key).filter(|key| !MODIFIERS.contains(key));
        let Some(first) = keys.next() else {
            let problem = if step.entries().next().is_some() {
                "the step has no action"
            } else {
                "expected a step, such as `synced: {}`"
            };
            return Err(step.error(problem));
        };
        let known = || A::FORMS.iter().map(|(key, _)| *key).chain(["use"]);
        let Some(&(key, form)) = A::FORMS.iter().find(|(key, _)| *key == first) else {
            let (all, hint) = (known().collect::<Vec<_>>().join(", "), did_you_mean(first, known().chain(MODIFIERS)));
            return Err(step.error(format_args!("unknown step `{first}`, expected one of {all}{hint}")));
        };
        if let Some(second) = keys.next() {
            let advice = "indent it further if it belongs to the action, or start a new step with `- `";
            let hint = did_you_mean(second, MODIFIERS);
            return Err(step.error(format_args!("a step has one action, not `{second}` too: {advice}{hint}")));
        }
        let mut modifiers = step.clone();
        let mut settings = modifiers.take(key).ok_or_else(|| step.error("the step has no action"))?;
        if let Some((unfit, _)) = modifiers.entries().find(|(modifier, _)| !form.takes(modifier)) {
            let takers: Vec<_> = A::FORMS.iter().filter(|(_, form)| form.takes(unfit)).map(|(key, _)| *key).collect();
            return Err(step.error(format_args!("`{key}` takes no `{unfit}`, which is for {}", takers.join(", "))));
        }
        let inner_timeout = form.takes_timeout.then(|| settings.take("timeout")).flatten();
        if let Some(timeout) = inner_timeout.filter(|_| modifiers.get("timeout").is_none()) {
            modifiers.insert("timeout", timeout);
        }
        Ok(Self { key, form, settings, modifiers })
    }

    pub fn read<A: Action>(&self, lookup: &mut Lookup<'_>) -> Result<(A, Modifiers), Error> {
        let (mut settings, mut modifiers) = (self.settings.clone(), self.modifiers.clone());
        // Expressions read variables by themselves.
        let expressions = ["check", "save"].map(|key| (key, modifiers.take(key)));
        modifiers.fill(lookup)?;
        for (key, node) in expressions {
            if let Some(node) = node {
                modifiers.insert(key, node);
            }
        }
        settings.fill(lookup)?;
        let claims = settings.entries().filter(|(key, _)| !self.form.takes_file && CLAIMS.contains(key));
        let is_blank = |node: &Node| node.is_null() || node.text().is_some_and(|text| text.trim().is_empty());
        let beside = modifiers.entries().filter(|(key, _)| *key != "timeout");
        if let Some((key, blank)) = beside.chain(claims).find(|(_, node)| is_blank(node)) {
            return Err(blank.error(format_args!("`{key}` must not be empty; text that starts with # needs quotes")));
        }
        Ok((A::parse(self.key, if self.form.fills_itself { &self.settings } else { &settings })?, modifiers.parse()?))
    }
}

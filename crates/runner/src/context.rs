//! What an action is, what it is given, and what it gives back.

use std::{fmt, path::Path};

use kubesync_objects::{Cluster, Object};
use kubesync_scenario::{Capability, Form, Lint, Modifiers, placeholder::Vars};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{error::Result, scene::Scene, subjects::Subjects, system::Wait};

/// One kind of step. Its fields are its settings, and its `Display` is its title, which shows none of their content.
pub trait Play: DeserializeOwned + JsonSchema + fmt::Display {
    /// How it is written.
    const FORM: Form = Form::PLAIN;
    /// What it waits for.
    const WAIT: Wait = Wait::Usual;

    /// What it needs of the testbed.
    fn needs(&self) -> &'static [Capability] {
        &[]
    }

    /// Finds a mistake that its type does not rule out.
    fn lint(&self, _modifiers: &Modifiers, _lint: &mut Lint<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Runs before the scenario's first step, with no placeholder filled.
    async fn prepare(&self, _scene: &mut Scene, _subjects: &Subjects) -> Result<()> {
        Ok(())
    }

    /// Plays it.
    async fn play(self, context: &mut Context<'_>) -> Result<Outputs>;

    /// Undoes what steps of this kind have done outside the cluster. It runs once after every scenario.
    async fn clean_up(_scene: &mut Scene) -> Result<()> {
        Ok(())
    }
}

/// What surrounds one step.
pub struct Context<'a> {
    pub scene: &'a mut Scene,
    pub subjects: &'a Subjects,
    pub modifiers: &'a Modifiers,
    /// What its paths are relative to.
    pub folder: &'a Path,
    /// The variables that it has from `each`, `with` and the command line.
    pub own_vars: &'a Vars,
    /// The position of its record, by which it can be blamed for what shows only later.
    pub position: usize,
    pub title: &'a str,
}

impl Context<'_> {
    /// The cluster, as the user that the step acts as.
    pub fn actor(&self) -> Cluster {
        self.modifiers
            .user
            .as_ref()
            .map_or_else(|| self.scene.cluster.clone(), |user| self.scene.cluster.impersonating(user))
    }

    /// Reports something that makes the step's pass doubtful.
    pub fn warn(&mut self, text: impl fmt::Display) {
        self.scene.warnings.push(format!("{}: {text}", self.title));
    }

    /// What an expression sees: these names, and `vars`.
    pub fn bindings(&self, mut names: Vars) -> Vars {
        let own = self.own_vars.keys().filter_map(|name| {
            let placeholder = kubesync_scenario::placeholder::Placeholder::Var(name.clone());
            Some((name.clone(), self.scene.value_of(&placeholder, self.own_vars).ok()?))
        });
        names.insert("vars".to_owned(), self.scene.saved.clone().into_iter().chain(own).collect());
        names
    }
}

/// A step's results, for `check` and `save`.
#[derive(Debug, Default)]
pub struct Outputs {
    /// Each is `object` in turn, and all are `objects`.
    pub objects: Vec<Object>,
    /// Its other results, by name.
    pub values: Vars,
}

impl Outputs {
    /// The names that a step with objects gives.
    pub const OBJECTS: &[&str] = &["object", "objects"];

    pub fn value(name: &str, value: impl Into<Value>) -> Self {
        Self { values: Vars::from_iter([(name.to_owned(), value.into())]), ..Self::default() }
    }

    /// Requires the step's `check` of each object, or of the results as a whole if it reads no `object`.
    pub fn check(&self, context: &Context<'_>) -> Result<(), String> {
        let Some(check) = &context.modifiers.check else { return Ok(()) };
        let mut bindings = self.bindings(context);
        if !check.uses("object") {
            return check.require(&bindings);
        }
        self.objects.iter().try_for_each(|object| {
            bindings.insert("object".to_owned(), object.json().clone());
            check.require(&bindings).map_err(|words| format!("{object}: {words}"))
        })
    }

    /// The variables of the step's `save`.
    pub fn saved(&self, context: &Context<'_>) -> Result<Vars, String> {
        if context.modifiers.save.is_empty() {
            return Ok(Vars::new());
        }
        let mut bindings = self.bindings(context);
        if context.modifiers.save.values().any(|expression| expression.uses("object")) {
            let [object] = self.objects.as_slice() else {
                return Err(format!(
                    "`save` reads `object`, and the step has {} objects; use `objects`",
                    self.objects.len()
                ));
            };
            bindings.insert("object".to_owned(), object.json().clone());
        }
        context
            .modifiers
            .save
            .iter()
            .map(|(name, expression)| Ok((name.clone(), expression.evaluate(&bindings)?)))
            .collect()
    }

    fn bindings(&self, context: &Context<'_>) -> Vars {
        let mut names = self.values.clone();
        names.insert("objects".to_owned(), self.objects.iter().map(|object| object.json().clone()).collect());
        context.bindings(names)
    }
}

impl From<Vec<Object>> for Outputs {
    fn from(objects: Vec<Object>) -> Self {
        Self { objects, ..Self::default() }
    }
}

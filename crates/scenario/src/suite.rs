//! `kubesync.yaml`, which describes the scenarios in and beneath its folder.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use kubesync_infra::Name;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    lint::{ENGINE, Lint, require},
    node::Node,
    placeholder::Vars,
    problems::Errors,
    reader::{Reader, folder_of},
    schema::{Steps, check_version},
    step::{Action, Step},
};

/// The name of a suite's file.
pub const SUITE_FILE: &str = "kubesync.yaml";

/// What the scenarios in and beneath this file's folder are played against.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SuiteFile {
    /// The version of this format: 1.
    version: Option<u32>,
    /// `none` for no sync engine, no RootSync and no repository. By default, the one that `--engine` picks.
    engine: Option<NoEngine>,
    /// Steps that are played once on each cluster, before its controllers start.
    #[serde(default, rename = "setup")]
    _setup: Steps,
    /// Steps that are played once on each cluster, after its last scenario.
    #[serde(default, rename = "teardown")]
    _teardown: Steps,
    /// The programs under test.
    #[serde(default)]
    controllers: Vec<Controller>,
    /// A place for YAML anchors. It is otherwise ignored.
    #[serde(default, rename = "define")]
    _define: serde_json::Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum NoEngine {
    None,
}

/// A program that talks to the API server through the proxy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Controller {
    /// What steps call it.
    pub name: String,
    /// A program and its arguments, run in the suite's folder with KUBECONFIG set. `${kubeconfig}` is that file, and
    /// `${port}` a free port.
    #[serde(default)]
    pub command: Vec<String>,
    /// More environment for `command`.
    #[serde(default)]
    pub env: std::collections::BTreeMap<String, String>,
    /// The ServiceAccount that `command` acts as, as `NAMESPACE/NAME`. By default, one with all rights.
    pub service_account: Option<Qualified>,
    /// Instead of `command`: the Deployment that runs it, as `NAMESPACE/NAME`. `setup` must make it.
    pub deployment: Option<Qualified>,
    /// Instead of `command`: its pods, whatever makes them.
    pub pods: Option<PodSelector>,
    /// The URL of its metrics. For pods, the host stands for the newest one.
    pub metrics: Option<String>,
}

/// Some pods.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PodSelector {
    /// Their namespace.
    pub namespace: String,
    /// The labels that they all have. By default, every pod of the namespace is meant.
    #[serde(default)]
    pub labels: std::collections::BTreeMap<String, String>,
}

/// `NAMESPACE/NAME`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Qualified {
    /// The namespace.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl TryFrom<String> for Qualified {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_name =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let parts = text.split_once('/').filter(|(namespace, name)| is_name(namespace) && is_name(name));
        parts
            .map(|(namespace, name)| Self { namespace: namespace.into(), name: name.into() })
            .ok_or("expected NAMESPACE/NAME")
    }
}

/// What some scenarios are played against. Those without a suite file have the default: an engine, and nothing else.
#[derive(Debug)]
pub struct Suite<A> {
    /// What its paths are relative to.
    pub folder: PathBuf,
    /// Whether its scenarios want a sync engine.
    pub has_engine: bool,
    /// Played once on each cluster.
    pub setup: Vec<Step<A>>,
    /// Likewise, at the end.
    pub teardown: Vec<Step<A>>,
    /// The programs under test.
    pub controllers: Vec<Controller>,
    /// The variables that `setup` saves.
    pub(crate) saved: BTreeSet<String>,
}

impl<A> Default for Suite<A> {
    fn default() -> Self {
        let (setup, teardown, controllers, saved) = Default::default();
        Self { folder: PathBuf::new(), has_engine: true, setup, teardown, controllers, saved }
    }
}

impl<A: Action> Suite<A> {
    pub(crate) fn read(file: &Path, document: &Node, vars: &Vars, errors: &mut Errors) -> Option<Self> {
        let SuiteFile { version, engine, controllers, .. } = errors.note(file, document.parse())?;
        errors.note(file, check_version(version, document));
        let mut names = BTreeSet::from([ENGINE]);
        for controller in &controllers {
            let unique = require(names.insert(&controller.name), "that name is taken");
            if let Err(problem) = unique.and_then(|()| controller.check()) {
                let line = document.get("controllers").map(|list| list.line);
                errors.add(file, line, format_args!("the controller `{}`: {problem}", controller.name));
            }
        }
        // No controller runs yet during the set-up, and the engine has no RootSync.
        let mut reader = Reader::new(Lint::new(&[], BTreeSet::new()), errors);
        let setup = reader.read(file, document, "setup", vars);
        let teardown = reader.read(file, document, "teardown", vars);
        reader.finish();
        let saved = setup.iter().flat_map(|step: &Step<A>| step.modifiers.save.keys().cloned()).collect();
        Some(Self {
            folder: folder_of(file).to_owned(),
            has_engine: engine.is_none(),
            setup,
            teardown,
            controllers,
            saved,
        })
    }

    /// What a step's `controller` may be.
    pub(crate) fn controller_names(&self) -> Vec<String> {
        let controllers = self.controllers.iter().map(|controller| controller.name.clone());
        self.has_engine.then(|| ENGINE.to_owned()).into_iter().chain(controllers).collect()
    }
}

impl Controller {
    fn check(&self) -> Result<(), String> {
        self.name.parse::<Name>().map_err(|error| error.to_string())?;
        let ways = [!self.command.is_empty(), self.deployment.is_some(), self.pods.is_some()];
        require(
            ways.into_iter().filter(|given| *given).count() == 1,
            "give one of `command`, `deployment` and `pods`",
        )?;
        let has_host_settings = !self.env.is_empty() || self.service_account.is_some();
        require(!self.command.is_empty() || !has_host_settings, "`env` and `service_account` are for `command`")?;
        let is_url = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        require(
            self.metrics.as_ref().is_none_or(is_url),
            "`metrics` must be a URL, such as http://127.0.0.1:${port}/metrics",
        )
    }
}

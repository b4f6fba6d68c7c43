//! The `terraform` step.
//!
//! The scenario's module is called from a root module in a scratch folder, so nothing is written beside the user's.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    process::Output,
};

use kubesync_infra::{
    files,
    plugin_folder::{PROGRAM, SOURCE, launcher},
    tools::{self, Tool},
};
use kubesync_scenario::{Form, Lint, Modifiers, require};
use kubesync_source::program::{Program, UNTIL_DROPPED, last_lines};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    scene::Scene,
    system::Wait,
};

const QUOTED_LINES: usize = 60;
/// With `-detailed-exitcode`.
const PLAN_HAS_CHANGES: i32 = 2;

const HAS_MODULE: &str = "terraform has a module";

/// Runs Terraform with the kubesync provider, aimed at the scenario's cluster. All runs of a scenario share one state,
/// and what is left in it is destroyed at the end.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Terraform {
    /// What to run.
    action: TerraformAction,
    /// A module's folder, from the scenario's file. Without it or `config`, the last one is used again.
    module: Option<PathBuf>,
    /// A module's text.
    config: Option<String>,
    /// The module's variables. They are kept for later runs, until a run gives others.
    vars: Option<Map<String, Value>>,
    /// Whether a plan must have changes. By default, it must have none.
    #[serde(default)]
    changes: bool,
    /// The run must fail, with this text in its error.
    error: Option<String>,
}

/// A command of Terraform's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TerraformAction {
    Apply,
    Plan,
    Destroy,
}

impl TerraformAction {
    fn command(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Plan => "plan",
            Self::Destroy => "destroy",
        }
    }
}

/// The one Terraform state of a scenario.
#[derive(Clone, Default)]
struct Workspace {
    folder: PathBuf,
    source: String,
    vars: Map<String, Value>,
    /// Whether the state may hold anything.
    is_applied: bool,
}

impl Workspace {
    /// Makes Terraform find the provider beside this program, and all others where it usually does.
    fn write_settings(&self) -> anyhow::Result<()> {
        let plugins = self.folder.join("plugins");
        tools::companion(PROGRAM)?;
        // Terraform hashes this file at every start, so it is a script and not the program.
        files::write_program(&launcher(&plugins), b"#!/bin/sh\nexec \"$KUBESYNC_PROVIDER\" \"$@\"\n")?;
        let (path, source) = (json!(plugins), json!([SOURCE]));
        let mirror = format!("filesystem_mirror {{\n path = {path}\n include = {source}\n}}");
        let settings = format!("provider_installation {{\n{mirror}\ndirect {{\n exclude = {source}\n}}\n}}\n");
        Ok(files::write(&self.folder.join("settings.tfrc"), settings)?)
    }

    fn write_inline(&mut self, config: &str) -> anyhow::Result<()> {
        let folder = self.folder.join("inline");
        files::create_dir(&folder)?;
        files::write(&folder.join("main.tf"), config)?;
        let providers = json!({ "terraform": { "required_providers": { "kubesync": { "source": SOURCE } } } });
        let providers = if config.contains("required_providers") { json!({}) } else { providers };
        files::write(&folder.join("providers.tf.json"), providers.to_string())?;
        "./inline".clone_into(&mut self.source);
        Ok(())
    }

    /// Terraform copies a module with an absolute path, which breaks its references to its neighbours.
    fn point_at(&mut self, module: &Path) -> anyhow::Result<()> {
        let module = module.canonicalize().map_err(files::cannot("find", module))?;
        let depth =
            self.folder.canonicalize()?.components().filter(|part| matches!(part, Component::Normal(_))).count();
        self.source = format!("{}{}", "../".repeat(depth), module.strip_prefix("/")?.display());
        Ok(())
    }

    fn write_root(&self) -> anyhow::Result<()> {
        // Strings in Terraform's JSON are templates.
        let vars = json!(self.vars).to_string().replace("${", "$${").replace("%{", "%%{");
        let mut call: Value = serde_json::from_str(&vars)?;
        call["source"] = self.source.clone().into();
        Ok(files::write(&self.folder.join("main.tf.json"), json!({ "module": { "scenario": call } }).to_string())?)
    }
}

impl Play for Terraform {
    const FORM: Form = Form { modifiers: &["error"], ..Form::WAIT };
    const WAIT: Wait = Wait::Program;

    fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        let Self { action, module, config, changes, error, .. } = self;
        if module.is_some() || config.is_some() {
            lint.note(HAS_MODULE);
        }
        require(lint.knows(HAS_MODULE), "the first `terraform` step needs `module` or `config`")?;
        require(module.is_none() || config.is_none(), "give `module` or `config`, not both")?;
        require(error.is_none() || modifiers.error.is_none(), "`error` is given twice")?;
        require(!changes || *action == TerraformAction::Plan, "`changes` is for `action: plan`")?;
        let folder = module.as_ref().map(|module| lint.path(module));
        folder.iter().try_for_each(|folder| require(folder.is_dir(), &format!("{} is not a folder", folder.display())))
    }

    async fn play(mut self, context: &mut Context<'_>) -> Result<Outputs> {
        self.error = self.error.or(context.modifiers.error.clone());
        let (scene, folder) = (&mut *context.scene, context.folder);
        self.vars.iter().for_each(|vars| scene.secrets.add_from_vars(vars));
        let workspace = Workspace { folder: scene.folder().join("terraform"), ..Workspace::default() };
        self.write(scene.memory.get_or_insert(workspace), folder).map_err(StepError::broken)?;
        if self.config.is_some() || self.module.is_some() {
            let init = run(scene, &["init"]).await?;
            if !init.status.success() {
                return judge(&self, &init).map(|()| Outputs::default());
            }
        }
        let output = if self.action == TerraformAction::Plan {
            run(scene, &["plan", "-detailed-exitcode"]).await?
        } else {
            scene.memory.get_or_insert_default::<Workspace>().is_applied = true;
            let output = run(scene, &[self.action.command(), "-auto-approve"]).await?;
            scene.memory.get_or_insert_default::<Workspace>().is_applied =
                self.action == TerraformAction::Apply || !output.status.success();
            output
        };
        judge(&self, &output).map(|()| Outputs::default())
    }

    async fn clean_up(scene: &mut Scene) -> Result<()> {
        if !scene
            .memory
            .get::<Workspace>()
            .is_some_and(|it| it.is_applied && it.folder.join("terraform.tfstate").exists())
        {
            return Ok(());
        }
        let output = run(scene, &["destroy", "-auto-approve"]).await?;
        if output.status.success() { Ok(()) } else { Err(failure("terraform destroy failed", &output.stderr)) }
    }
}

impl Terraform {
    fn write(&self, workspace: &mut Workspace, folder: &Path) -> anyhow::Result<()> {
        workspace.write_settings()?;
        self.config.iter().try_for_each(|config| workspace.write_inline(config))?;
        self.module.iter().try_for_each(|module| workspace.point_at(&folder.join(module)))?;
        if let Some(vars) = &self.vars {
            workspace.vars.clone_from(vars);
        }
        workspace.write_root()
    }
}

impl fmt::Display for Terraform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "terraform {}", self.action.command())
    }
}

async fn run(scene: &Scene, args: &[&str]) -> Result<Output> {
    let (site, folder) = (&scene.site, scene.folder().join("terraform"));
    let program = match [Tool::Terraform, Tool::Tofu].into_iter().find_map(|tool| site.tools.find(tool)) {
        Some(program) => program,
        None => site.tools.require(Tool::Terraform).await.map_err(StepError::broken)?,
    };
    let mut command = Program::inheriting(program, UNTIL_DROPPED);
    command.args(args).args(["-input=false", "-no-color"]).current_dir(&folder);
    // The surroundings must not aim the provider at another cluster, nor Terraform at another state.
    let steers = |name: &str| name.starts_with("KUBE_") || (name.starts_with("TF_") && !name.starts_with("TF_LOG"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| steers(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command.envs([("TF_IN_AUTOMATION", "1"), ("CHECKPOINT_DISABLE", "1")]);
    command.env("TF_CLI_CONFIG_FILE", folder.join("settings.tfrc"));
    command.env("KUBESYNC_PROVIDER", tools::companion(PROGRAM).map_err(StepError::broken)?);
    command.env("KUBE_CONFIG_PATH", &site.kubeconfig);
    command.envs(site.connection.context.as_ref().map(|context| ("KUBE_CTX", context)));
    let output = scene.cluster.deadline().run(command.output()).await;
    output
        .map_err(|expired| StepError::unmet(expired, &format!("terraform {} has not ended", args[0])))?
        .map_err(StepError::broken)
}

fn judge(run: &Terraform, output: &Output) -> Result<()> {
    let has_changes = run.action == TerraformAction::Plan && output.status.code() == Some(PLAN_HAS_CHANGES);
    let succeeded = output.status.success() || has_changes;
    // Terraform wraps its errors' lines.
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    match &run.error {
        Some(wanted) if succeeded => {
            Err(failure(&format!("wanted an error saying {wanted:?}, found none"), &output.stdout))
        }
        // The configuration's lines, which Terraform quotes, are not its words.
        Some(wanted) if words(&without_values(&String::from_utf8_lossy(&output.stderr))).contains(&words(wanted)) => {
            Ok(())
        }
        Some(wanted) => Err(failure(&format!("wanted an error saying {wanted:?}, found another"), &output.stderr)),
        None if !succeeded => Err(failure("wanted it to succeed, found an error", &output.stderr)),
        None if has_changes && !run.changes => Err(failure("wanted an empty plan, found changes", &output.stdout)),
        None if !has_changes && run.changes => Err(failure("wanted changes, found an empty plan", &output.stdout)),
        None => Ok(()),
    }
}

fn failure(message: &str, output: &[u8]) -> StepError {
    StepError::failed(message)
        .with("terraform", last_lines(&without_values(&String::from_utf8_lossy(output)), QUOTED_LINES))
}

/// Terraform prints the configuration's values in a plan, and its lines in an error. Either may hold a Secret's.
fn without_values(output: &str) -> String {
    let (mut kept, mut is_in_resource) = (Vec::new(), false);
    for line in output.lines() {
        let (text, indent) = (line.trim_start(), line.len() - line.trim_start().len());
        let is_source = (indent > 0 && text.split_once(':').is_some_and(|(number, _)| number.parse::<u32>().is_ok()))
            || text.starts_with(['│', '├']);
        let changed = text.strip_prefix(['+', '-', '~']).map(str::trim_start);
        is_in_resource = (is_in_resource && (indent > 0 || text.is_empty()))
            || (indent == 2 && text.starts_with("# "))
            || text.ends_with("Outputs:");
        match changed.and_then(|change| change.split_once('=')).filter(|_| indent == 6) {
            Some((attribute, _)) if is_in_resource => kept.push(format!("      {} {}", &text[..1], attribute.trim())),
            _ if is_source || text.is_empty() || (is_in_resource && !(indent == 2 && text.starts_with("# "))) => {}
            _ => kept.push(line.to_owned()),
        }
    }
    kept.join("\n")
}

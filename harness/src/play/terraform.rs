//! The `terraform` step.
//!
//! The scenario's module is called from a root module in a scratch folder, so nothing is written beside the user's.

use std::{
    path::{Component, Path, PathBuf},
    process::{Output, Stdio},
};

use anyhow::Context as _;
use kubesync_infra::plugin_folder::{PROGRAM, SOURCE, launcher};
use kubesync_infra::{
    command::last_lines,
    files,
    tools::{self, Tool},
};
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::{Stop, stage::Stage};
use crate::{
    outcome::{Evidence, Failure},
    scenario::{Terraform, TerraformAction},
};

const QUOTED_LINES: usize = 60;
/// With `-detailed-exitcode`.
const PLAN_HAS_CHANGES: i32 = 2;

/// The one Terraform state of a scenario.
pub struct Workspace {
    folder: PathBuf,
    /// What a module's path is relative to.
    pub scenario_file: PathBuf,
    source: String,
    vars: Map<String, Value>,
    /// Whether the state may hold anything.
    pub is_applied: bool,
}

impl Workspace {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, scenario_file: PathBuf::new(), source: String::new(), vars: Map::new(), is_applied: false }
    }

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
        let module = self.scenario_file.with_file_name(module);
        let module = module.canonicalize().map_err(files::cannot("find", &module))?;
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

impl Stage<'_> {
    pub async fn terraform(&mut self, run: &Terraform) -> Result<(), Stop> {
        let workspace = &mut self.terraform;
        workspace.write_settings().map_err(Stop::broken)?;
        if let Some(config) = &run.config {
            workspace.write_inline(&self.repos.fill_text(config)?).map_err(Stop::broken)?;
        }
        if let Some(module) = &run.module {
            workspace.point_at(module).map_err(Stop::broken)?;
        }
        if let Some(vars) = &run.vars {
            workspace.vars.clone_from(vars);
            workspace.vars.values_mut().try_for_each(|value| self.repos.fill(value))?;
        }
        workspace.write_root().map_err(Stop::broken)?;

        let mut output = None;
        if run.config.is_some() || run.module.is_some() {
            output = Some(self.run_terraform(&["init"]).await?).filter(|init| !init.status.success());
        }
        let output = match output {
            Some(failed_init) => failed_init,
            None if run.action == TerraformAction::Plan => self.run_terraform(&["plan", "-detailed-exitcode"]).await?,
            None => {
                self.terraform.is_applied = true;
                let output = self.run_terraform(&[run.action.command(), "-auto-approve"]).await?;
                self.terraform.is_applied = run.action == TerraformAction::Apply || !output.status.success();
                output
            }
        };
        judge(run, &output)
    }

    /// Destroys what the scenario has left in its state.
    pub async fn terraform_destroy(&self) -> Result<(), Stop> {
        if !self.terraform.is_applied || !self.terraform.folder.join("terraform.tfstate").exists() {
            return Ok(());
        }
        let output = self.run_terraform(&["destroy", "-auto-approve"]).await?;
        if output.status.success() { Ok(()) } else { Err(failure("terraform destroy failed", &output.stderr)) }
    }

    async fn run_terraform(&self, args: &[&str]) -> Result<Output, Stop> {
        let (plan, folder) = (&self.testbed.plan, &self.terraform.folder);
        let program = match [Tool::Terraform, Tool::Tofu].into_iter().find_map(|tool| plan.tools.find(tool)) {
            Some(program) => program,
            None => plan.tools.require(Tool::Terraform).await.map_err(Stop::broken)?,
        };
        let mut command = Command::new(program);
        command
            .args(args)
            .args(["-input=false", "-no-color"])
            .current_dir(folder)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        // The surroundings must not aim the provider at another cluster, nor Terraform at another state.
        let steers = |name: &str| name.starts_with("KUBE_") || (name.starts_with("TF_") && !name.starts_with("TF_LOG"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| steers(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.envs([("TF_IN_AUTOMATION", "1"), ("CHECKPOINT_DISABLE", "1")]);
        command.env("TF_CLI_CONFIG_FILE", folder.join("settings.tfrc"));
        command.env("KUBESYNC_PROVIDER", tools::companion(PROGRAM).map_err(Stop::broken)?);
        command.env("KUBE_CONFIG_PATH", plan.kubeconfig(&self.testbed.entry));
        command.envs(self.testbed.connection.context.as_ref().map(|context| ("KUBE_CTX", context)));
        let output = self.cluster.deadline().run(command.output()).await;
        let output = output.map_err(|expired| Stop::unmet(expired, &format!("terraform {} has not ended", args[0])))?;
        output.context("cannot run terraform").map_err(Stop::broken)
    }
}

fn judge(run: &Terraform, output: &Output) -> Result<(), Stop> {
    let has_changes = run.action == TerraformAction::Plan && output.status.code() == Some(PLAN_HAS_CHANGES);
    let succeeded = output.status.success() || has_changes;
    // Terraform wraps its errors' lines.
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    match &run.error {
        Some(wanted) if succeeded => {
            Err(failure(&format!("wanted an error saying {wanted:?}, found none"), &output.stdout))
        }
        Some(wanted) if words(&String::from_utf8_lossy(&output.stderr)).contains(&words(wanted)) => Ok(()),
        Some(wanted) => Err(failure(&format!("wanted an error saying {wanted:?}, found another"), &output.stderr)),
        None if !succeeded => Err(failure("wanted it to succeed, found an error", &output.stderr)),
        None if has_changes && !run.changes => Err(failure("wanted an empty plan, found changes", &output.stdout)),
        None if !has_changes && run.changes => Err(failure("wanted changes, found an empty plan", &output.stdout)),
        None => Ok(()),
    }
}

fn failure(message: &str, output: &[u8]) -> Stop {
    let evidence = vec![Evidence::new("terraform", last_lines(String::from_utf8_lossy(output).trim(), QUOTED_LINES))];
    Stop::Failed(Failure { message: message.to_owned(), place: None, evidence })
}

//! Drives the real `terraform` or `tofu` with the built provider.

use std::{
    os::unix::fs::PermissionsExt as _,
    path::PathBuf,
    process::{Command, Output},
};

use kubesync_infra::tools::{Tool, Tools};

use crate::{Sandbox, Space, block_on};

/// One working folder.
pub struct Terraform {
    /// Its files.
    pub sandbox: Sandbox,
    space: Option<Space>,
    program: PathBuf,
}

impl Terraform {
    /// A folder for `terraform`, connected to the space's cluster.
    pub fn new(space: &Space) -> Self {
        Self::with(Tool::Terraform, space)
    }

    /// A folder for that CLI, connected to the space's cluster.
    pub fn with(cli: Tool, space: &Space) -> Self {
        let this = Self { space: Some(space.clone()), ..Self::unconnected(cli) };
        this.connect(&format!("config_path = \"{}\"", space.world.test_cluster.kubeconfig_path().display()));
        this
    }

    /// A folder for that CLI, with no provider block.
    pub fn unconnected(cli: Tool) -> Self {
        let program = block_on(Tools::from_env().unwrap().require(cli)).unwrap();
        let this = Self { sandbox: Sandbox::default(), space: None, program };
        // The wrapper tells a test which process to kill.
        let (pid, provider) = (this.sandbox.path("pid"), crate::provider_program());
        let script = format!("#!/bin/sh\necho $$ >'{}'\nexec '{}'\n", pid.display(), provider.display());
        let wrapper = this.sandbox.write("bin/terraform-provider-kubesync", script);
        std::fs::set_permissions(wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
        this.override_providers("");
        this.require("");
        this
    }

    /// The same folder, for another build of the CLI.
    pub fn running(self, program: PathBuf) -> Self {
        Self { program, ..self }
    }

    fn expand(&self, text: &str) -> String {
        self.space.as_ref().map_or_else(|| text.to_owned(), |space| space.expand(text))
    }

    /// Finds these providers in folders, beside ours.
    pub fn override_providers(&self, others: &str) {
        let ours = format!("\"terraform.local/local/kubesync\" = \"{}\"", self.sandbox.path("bin").display());
        self.sandbox
            .write("cli.tfrc", format!("provider_installation {{\n dev_overrides {{\n{ours}\n{others}\n}}\n}}\n"));
    }

    /// Requires these providers, beside ours.
    pub fn require(&self, others: &str) {
        let ours = r#"kubesync = { source = "terraform.local/local/kubesync" }"#;
        self.sandbox.write("versions.tf", format!("terraform {{\n required_providers {{\n{ours}\n{others}\n}}\n}}\n"));
    }

    /// Sets the body of the provider block.
    pub fn connect(&self, settings: &str) -> &Self {
        self.sandbox.write("provider.tf", format!("provider \"kubesync\" {{\n{settings}\n}}\n"));
        self
    }

    /// Sets the configuration.
    pub fn config(&self, hcl: &str) -> &Self {
        self.sandbox.write("main.tf", self.expand(hcl));
        self
    }

    /// The CLI with these arguments.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(&self.program);
        command.args(args.iter().map(|arg| self.expand(arg))).env("TF_CLI_CONFIG_FILE", self.sandbox.path("cli.tfrc"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("KUBE_")) {
            command.env_remove(name);
        }
        command.env("TF_CLI_ARGS", "-no-color").env("TF_INPUT", "0");
        command
    }

    /// Checks a run's exit code. Returns all that it printed, on one line, since Terraform wraps messages.
    #[track_caller]
    pub fn finished(output: &Output, code: i32) -> String {
        let text = format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert_eq!(output.status.code(), Some(code), "{text}");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Runs the CLI, which must exit with that code.
    #[track_caller]
    pub fn run(&self, args: &[&str], code: i32) -> String {
        Self::finished(&self.command(args).output().unwrap(), code)
    }

    /// Applies.
    #[track_caller]
    pub fn apply(&self) -> String {
        self.run(&["apply", "-auto-approve"], 0)
    }

    /// Applies, and checks that the next plan is empty.
    #[track_caller]
    pub fn converge(&self) -> String {
        let output = self.apply();
        self.assert_settled();
        output
    }

    /// Applies, which must fail.
    #[track_caller]
    pub fn apply_fails(&self) -> String {
        self.run(&["apply", "-auto-approve"], 1)
    }

    /// Plans, which must find changes.
    #[track_caller]
    pub fn plan(&self) -> String {
        self.run(&["plan", "-detailed-exitcode"], 2)
    }

    /// Plans, which must fail.
    #[track_caller]
    pub fn plan_fails(&self) -> String {
        self.run(&["plan"], 1)
    }

    /// Plans, which must find nothing to do.
    #[track_caller]
    pub fn assert_settled(&self) {
        self.run(&["plan", "-detailed-exitcode"], 0);
    }

    /// Destroys.
    #[track_caller]
    pub fn destroy(&self) -> String {
        self.run(&["destroy", "-auto-approve"], 0)
    }

    /// Applies in the background while `meanwhile` runs. Returns what it printed.
    #[track_caller]
    pub fn apply_while(&self, code: i32, meanwhile: impl FnOnce()) -> String {
        std::thread::scope(|scope| {
            let applying = scope.spawn(|| self.command(&["apply", "-auto-approve"]).output().unwrap());
            meanwhile();
            Self::finished(&applying.join().unwrap(), code)
        })
    }

    /// The state file's text; empty if there is none.
    pub fn state(&self) -> String {
        std::fs::read_to_string(self.sandbox.path("terraform.tfstate")).unwrap_or_default()
    }

    /// An output's value.
    pub fn output(&self, name: &str) -> serde_json::Value {
        serde_json::from_str::<serde_json::Value>(&self.state()).unwrap()["outputs"][name]["value"].clone()
    }

    /// Something that sends a signal to the provider that this folder's CLI started last.
    pub fn signaller(&self, signal: &'static str) -> impl Fn() + Send + Sync + use<> {
        let pid = self.sandbox.path("pid");
        move || {
            let pid = std::fs::read_to_string(&pid).unwrap();
            assert!(Command::new("sh").args(["-c", &format!("kill -s {signal} {pid}")]).status().unwrap().success());
        }
    }
}

/// Asserts that the text has each of the phrases.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is missing from: {text}");
    }
}

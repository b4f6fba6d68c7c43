//! `kubesync install-provider`.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use kubesync_infra::files::{self, cannot};
use kubesync_infra::plugin_folder::{PROGRAM, SOURCE, launcher, launcher_script, programs};
use kubesync_infra::tools;

use super::{Exit, say, usage};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const EXAMPLES: &str = "\
Examples:
  kubesync install-provider && terraform init
  kubesync install-provider --dir plugins && terraform init -plugin-dir=plugins";

/// Put the provider where terraform and tofu find it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The provider's program [default: the one beside kubesync, or on PATH]
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The plugin folder [default: ~/.terraform.d/plugins]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Exit> {
        let provider = self.from.map_or_else(|| tools::companion(PROGRAM), Ok).map_err(usage)?;
        let plugins = self.dir.map_or_else(default_plugins, Ok).map_err(usage)?;
        // `kubesync_engine` looks for kubesync beside the provider.
        for (name, program) in [(PROGRAM, provider), ("kubesync", std::env::current_exe()?)] {
            let content = fs::read(&program).map_err(cannot("read", &program)).map_err(usage)?;
            files::write_program(&programs(&plugins).join(name), &content)?;
        }
        files::write_program(&launcher(&plugins), launcher_script().as_bytes())?;
        say(format!("installed {SOURCE} {VERSION} in {}", plugins.display()));
        Ok(Exit::Passed)
    }
}

/// The folder in which both terraform and tofu look without being told.
pub fn default_plugins() -> anyhow::Result<PathBuf> {
    Ok(std::env::home_dir().context("there is no home folder; give --dir")?.join(".terraform.d/plugins"))
}

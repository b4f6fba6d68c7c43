//! `kubesync init`.

use std::path::{Component, Path, PathBuf};

use anyhow::{anyhow, ensure};
use kubesync_infra::files::{self, cannot};
use kubesync_scenario::SUITE_FILE;
use serde_json::{Value, json};

use super::{Exit, say, usage};

const EXAMPLES: &str = "\
Examples:
  kubesync init                                             a suite in e2e/ with a first scenario
  kubesync init --config clusters/prod                      for the folder that a RootSync syncs
  kubesync init --crds config/crd/bases -- bin/manager      for a controller";

/// Write a first suite, for a config repository or for a controller
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder to write it in
    #[arg(default_value = "e2e")]
    dir: PathBuf,
    /// The folder that a RootSync syncs
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    config: Option<PathBuf>,
    /// A file or a folder of CRDs to install first
    #[arg(long, value_name = "PATH")]
    crds: Option<PathBuf>,
    /// The controller's program, and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Exit> {
        let written = self.files().map_err(usage)?;
        if let Some((path, _)) = written.iter().find(|(path, _)| path.exists()) {
            return Err(usage(anyhow!("{} exists already, and is left as it is", path.display())));
        }
        files::create_dir(&self.dir)?;
        for (path, text) in written {
            files::write(&path, text)?;
            say(format_args!("wrote {}", path.display()));
        }
        say(format_args!("Play it with: kubesync run {}", shlex::try_quote(&self.dir.to_string_lossy())?));
        Ok(Exit::Passed)
    }

    fn files(&self) -> anyhow::Result<[(PathBuf, String); 2]> {
        let setup = match &self.crds {
            Some(crds) => format!("setup:\n  - apply: {{ file: {} }}\n", self.path_to(crds)?),
            None => "# setup:\n#   - apply: { file: ../crds }\n".to_owned(),
        };
        let mut suite = format!("# What the scenarios in this folder are played against.\nversion: 1\n{setup}");
        let scenario = match (self.command.split_first(), &self.config) {
            (Some((program, args)), _) => {
                let program = if program.contains('/') { self.path_to(program.as_ref())? } else { json!(program) };
                let command: Value = [program].into_iter().chain(args.iter().map(|arg| json!(arg))).collect();
                suite = format!("{suite}engine: none\ncontrollers:\n  - name: controller\n    command: {command}\n");
                include_str!("init/controller.yaml").to_owned()
            }
            (None, Some(config)) => {
                let inside =
                    std::path::absolute(&self.dir)?.starts_with(config.canonicalize().map_err(cannot("find", config))?);
                ensure!(
                    !inside,
                    "{} would be synced along with {}; name a folder outside it",
                    self.dir.display(),
                    config.display()
                );
                include_str!("init/config.yaml").replace("FOLDER", &self.path_to(config)?.to_string())
            }
            (None, None) => include_str!("init/first.yaml").to_owned(),
        };
        Ok([(self.dir.join(SUITE_FILE), suite), (self.dir.join("first.yaml"), scenario)])
    }

    /// The way from the suite's folder to something that exists, as a YAML string.
    fn path_to(&self, target: &Path) -> anyhow::Result<Value> {
        let (from, to) = (std::path::absolute(&self.dir)?, target.canonicalize().map_err(cannot("find", target))?);
        let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
        let up = from.components().skip(shared).map(|_| Component::ParentDir);
        let path: PathBuf = [Component::CurDir].into_iter().chain(up).chain(to.components().skip(shared)).collect();
        let is_plain = !from.components().any(|part| part == Component::ParentDir);
        Ok(json!(if is_plain {
            path.strip_prefix("./..").map_or(path.clone(), |rest| Path::new("..").join(rest))
        } else {
            to
        }))
    }
}

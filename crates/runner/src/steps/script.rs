//! The `script` step.

use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use kubesync_infra::{files, tools::Tool};
use kubesync_objects::Selector;
use kubesync_scenario::{
    Form, Lint, Modifiers,
    placeholder::{self, as_text},
    require,
};
use kubesync_source::program::{Program, UNTIL_DROPPED, last_lines};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    context::{Context, Outputs, Play},
    error::{Result, StepError},
    scene::Scene,
    shell,
    system::Wait,
};

const QUOTED_LINES: usize = 30;
const LIST_LIMIT: Duration = Duration::from_secs(20);
const MAX_TITLE: usize = 60;

/// Runs commands in bash, in the file's folder and with KUBECONFIG set. It stops at the first that fails.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Script(String);

impl Play for Script {
    const FORM: Form =
        Form { modifiers: &["error"], outputs: &["stdout", "stderr"], fills_itself: true, ..Form::PLAIN };
    const WAIT: Wait = Wait::Program;

    fn lint(&self, _: &Modifiers, _: &mut Lint<'_>) -> Result<(), String> {
        require(!self.0.trim().is_empty(), "the script is empty")
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        context.scene.created.may_be_more = true;
        let mut bash = Program::inheriting("bash", UNTIL_DROPPED);
        let mut lookup = |placeholder: &_| context.scene.value_of(placeholder, context.own_vars).map(Some);
        let (mut count, mut problem) = (0, None);
        let text = placeholder::fill_with(&self.0, &mut lookup, |text, value| {
            // A value reaches the script in a variable, so that it is never read as a command.
            count += 1;
            bash.env(format!("KUBESYNC_VALUE_{count}"), as_text(&value));
            match shell::reference(text, &format!("KUBESYNC_VALUE_{count}"), &as_text(&value)) {
                Ok(reference) => text.push_str(&reference),
                Err(words) => problem = Some(words),
            }
        });
        let text = problem.map_or(text, Err).map_err(StepError::failed)?;
        bash.args(["--noprofile", "--norc", "-e", "-o", "pipefail", "-c", &text, "script"]);
        // The built-in suite's folders are not on disk.
        let folder = Some(context.folder.join(".")).filter(|folder| folder.is_dir());
        bash.current_dir(folder.unwrap_or_else(|| context.scene.folder().to_owned()))
            .env_remove("BASH_ENV")
            .envs(environment(context, self.0.contains("kubectl")).await?);
        let output = context.scene.cluster.deadline().run(bash.output()).await;
        let output = output
            .map_err(|expired| StepError::unmet(expired, "the script has not ended"))?
            .map_err(StepError::broken)?;

        let [stdout, stderr] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned());
        let problem = match &context.modifiers.error {
            None if !output.status.success() => Some(format!("wanted it to succeed, found {}", output.status)),
            Some(wanted) if output.status.success() => Some(format!("wanted an error saying {wanted:?}, found none")),
            Some(wanted) if !stderr.contains(wanted) && !stdout.contains(wanted) => {
                Some(format!("wanted an error saying {wanted:?}, found another"))
            }
            _ => None,
        };
        let quoted = [&stdout, &stderr].map(|text| last_lines(text, QUOTED_LINES));
        let outputs = Outputs {
            values: [("stdout".to_owned(), stdout.into()), ("stderr".to_owned(), stderr.into())].into_iter().collect(),
            ..Outputs::default()
        };
        match problem.or_else(|| outputs.check(context).err()) {
            Some(problem) => {
                if self.0.to_lowercase().contains("secret") {
                    note_the_clusters_secrets(context.scene).await;
                }
                Err(StepError::failed(problem).with("stdout", &quoted[0]).with("stderr", &quoted[1]))
            }
            None => Ok(outputs),
        }
    }
}

/// A script may have printed Secrets that no step has seen.
async fn note_the_clusters_secrets(scene: &Scene) {
    let cluster = scene.site.within(LIST_LIMIT);
    let listed = async { cluster.list(&cluster.kind("v1", "Secret").await?, &Selector::default()).await };
    listed.await.iter().flatten().for_each(|secret| scene.secrets.add_from(secret));
}

/// KUBECONFIG, and a PATH that has kubectl if the script names it.
async fn environment(context: &Context<'_>, needs_kubectl: bool) -> Result<[(&'static str, OsString); 2]> {
    let (site, folder) = (&context.scene.site, context.scene.folder().join("script"));
    files::create_dir(&folder).map_err(StepError::broken)?;
    // kubectl writes `config use-context` and the like to the first file, so the user's own is left alone.
    let mut kubeconfigs = Vec::new();
    if let Some(name) = &site.connection.context {
        kubeconfigs.push(folder.join("context"));
        let choice = json!({ "apiVersion": "v1", "kind": "Config", "current-context": name });
        files::write(&kubeconfigs[0], choice.to_string()).map_err(StepError::broken)?;
    }
    kubeconfigs.push(site.kubeconfig.clone());
    let kubectl = if needs_kubectl {
        Some(site.tools.require(Tool::Kubectl).await.map_err(StepError::broken)?)
    } else {
        site.tools.find(Tool::Kubectl)
    };
    if let Some(kubectl) = kubectl.filter(|_| !folder.join("kubectl").exists()) {
        std::os::unix::fs::symlink(kubectl, folder.join("kubectl")).map_err(StepError::broken)?;
    }
    let path: Vec<PathBuf> =
        [folder].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())).collect();
    let join = |paths| std::env::join_paths(paths).map_err(StepError::broken);
    Ok([("KUBECONFIG", join(kubeconfigs)?), ("PATH", join(path)?)])
}

impl fmt::Display for Script {
    /// Only the first words, since what follows them may be a credential.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line =
            self.0.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
        let words = line.split_whitespace().take_while(|word| !word.contains(['=', '"', '\''])).take(2);
        write!(f, "script {:.MAX_TITLE$}", words.collect::<Vec<_>>().join(" "))
    }
}

//! Stands in for git-sync and hydration-controller, which talk to the reconciler through files in `/repo`.

use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::time::Duration;

use kubesync_api::duration::GoDuration;
use kubesync_api::source::KUSTOMIZATIONS;
use kubesync_api::sync::Git;
use kubesync_engine::{Checkout, Credentials};
use kubesync_infra::tools::{Tool, Tools};
use kubesync_infra::{command, files};
use serde_json::json;
use tokio::process::Command;

use super::pod::{Env, POLLING_PERIOD};

const ERROR: &str = "error.json";
/// The code of a rendering error that is the user's to mend.
const BAD_KUSTOMIZATION: &str = "1068";

/// Keeps `repo/source/rev` at the newest commit, by the settings in git-sync's variables. With those of
/// hydration-controller too, it renders each commit.
pub(super) async fn follow(root: &Path, env: Env, rendering: Option<Env>) -> anyhow::Result<Infallible> {
    let setting = |name: &str| env.get(name).cloned();
    let spec: Git = serde_json::from_value(json!({
        "auth": "none",
        "repo": setting("GITSYNC_REPO"),
        "branch": setting("GITSYNC_REF"),
        "noSSLVerify": env.contains_key("GIT_SSL_NO_VERIFY"),
        "proxy": setting("HTTPS_PROXY"),
    }))?;
    let credentials = Credentials {
        login: setting("GITSYNC_USERNAME")
            .zip(setting("GITSYNC_PASSWORD"))
            .map(|(user, token)| (user.into(), token.into())),
        authority: setting("GIT_SSL_CAINFO").map(fs::read).transpose()?,
    };
    let period: Duration = setting("GITSYNC_PERIOD").unwrap_or_default().parse::<GoDuration>()?.into();

    let (repo, source) = (root.join("repo"), root.join("repo/source"));
    files::create_dir(&source)?;
    let (mut checkout, mut published) = (Checkout::new(root, spec)?, None);
    loop {
        match checkout.update(&credentials).await {
            Ok(commit) if published.as_ref() == Some(&commit) => {}
            Ok(commit) => {
                if !source.join(&commit).exists() {
                    command::text(Command::new("cp").arg("-R").args([checkout.root(), source.join(&commit)])).await?;
                }
                publish(&source, &commit)?;
                if let Some(env) = &rendering {
                    render(&repo, &commit, env.get("SYNC_DIR").map_or(".", String::as_str)).await?;
                }
                published = Some(commit);
            }
            Err(error) => {
                files::write(
                    &source.join(ERROR),
                    json!({ "Msg": "error syncing repo", "Err": error.to_string() }).to_string(),
                )?;
                published = None;
            }
        }
        tokio::time::sleep(period.max(POLLING_PERIOD)).await;
    }
}

/// Points `rev` at the folder that is named as the commit, in one step, and withdraws any error.
fn publish(folder: &Path, commit: &str) -> anyhow::Result<()> {
    std::os::unix::fs::symlink(commit, folder.join("next"))?;
    fs::rename(folder.join("next"), folder.join("rev"))?;
    fs::remove_file(folder.join(ERROR)).ok();
    Ok(())
}

async fn render(repo: &Path, commit: &str, dir: &str) -> anyhow::Result<()> {
    let (input, hydrated) = (repo.join("source").join(commit).join(dir), repo.join("hydrated"));
    if KUSTOMIZATIONS.iter().any(|name| input.join(name).exists()) {
        let output = hydrated.join(commit).join(dir);
        files::create_dir(&output.components().collect::<std::path::PathBuf>())?;
        let mut build = Command::new(Tools::from_env()?.require(Tool::Kustomize).await?);
        match command::text(build.arg("build").arg(input).arg("--output").arg(output)).await {
            Ok(_) => publish(&hydrated, commit)?,
            Err(error) => {
                files::write(
                    &hydrated.join(ERROR),
                    json!({ "Code": BAD_KUSTOMIZATION, "Error": error.to_string() }).to_string(),
                )?;
            }
        }
    } else if hydrated.exists() {
        fs::remove_dir_all(&hydrated)?;
    }
    Ok(files::write(&repo.join("done"), commit)?)
}

//! Downloads a chart. Helm gets the login in its own files, because arguments are visible to other users.

use std::{io, path::PathBuf};

use serde_json::json;

use super::{Error, Helm, RemoteChart};
use crate::{
    Access, Program,
    access::{without_password, write_private},
};

/// What Helm is to call the repository.
const ALIAS: &str = "repository";
/// How `repo update` starts to tell the cause of a failure, on stdout. Helm 3 then exits with 0.
const NO_INDEX: &str = "Unable to get an update";

/// Gives the path of the chart's archive.
pub(super) async fn archive(helm: &Helm, chart: &RemoteChart, access: &Access) -> Result<PathBuf, Error> {
    let RemoteChart { repository, name, version } = chart;
    let run = async |command: &mut Program| {
        let is_about_proxies = |name: &str| name.to_ascii_uppercase().ends_with("_PROXY");
        let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_about_proxies));
        command.envs(variables.filter(|_| access.follows_proxy_variables));
        let ran = command.envs(access.proxy.iter().map(|proxy| ("HTTPS_PROXY", proxy))).output().await;
        let words = match ran {
            Ok(ended) if ended.status.success() && !String::from_utf8_lossy(&ended.stdout).contains(NO_INDEX) => {
                return Ok(());
            }
            Ok(ended) => String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned(),
            Err(error) => error.words(),
        };
        let lines: Vec<_> = words.lines().map(str::trim).filter(|line| !line.starts_with("Hang tight")).collect();
        Err(Error::Pull { chart: name.clone(), words: without_password(&lines.join(" "), repository) })
    };
    let authority = access.authority.as_ref().map(|pem| write_private(&helm.home, "ca.pem", pem)).transpose()?;
    let (mut pull, destination) = (helm.command(), helm.home.join("pulled"));
    std::fs::create_dir(&destination)?;
    pull.args(["pull", "--destination"]).arg(&destination).args(version.iter().map(|it| format!("--version={it}")));
    if let Some(authority) = &authority {
        pull.arg("--ca-file").arg(authority);
    }
    pull.args(access.trusts_anyone.then_some("--insecure-skip-tls-verify"));

    if let Some(place) = repository.strip_prefix("oci://") {
        if let Some(login) = &access.login {
            let logins = json!({ "auths": { place.split('/').next().unwrap_or(place): { "auth": login.encoded() } } });
            pull.env("HELM_REGISTRY_CONFIG", write_private(&helm.home, "registries.json", logins.to_string())?);
        }
        pull.args(["--", &format!("{}/{name}", repository.trim_end_matches('/'))]);
    } else {
        let entry = json!({
            "name": ALIAS,
            "url": repository,
            "username": access.login.as_ref().map(|login| &login.username),
            "password": access.login.as_ref().map(|login| &login.password),
            "caFile": authority.as_ref().map(|path| path.to_string_lossy()),
            "insecure_skip_tls_verify": access.trusts_anyone,
        });
        write_private(&helm.home, "repositories.yaml", json!({ "repositories": [entry] }).to_string())?;
        run(helm.command().args(["repo", "update"])).await?;
        pull.args(["--", &format!("{ALIAS}/{name}")]);
    }
    run(&mut pull).await?;
    let pulled = std::fs::read_dir(destination)?.next().ok_or_else(|| io::Error::other("it has saved no chart"))?;
    Ok(pulled?.path())
}

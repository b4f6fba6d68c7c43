//! Stands in for the containers that fetch and render, which talk to the reconciler through files in `/repo`.

use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use kubesync_engine::SourceSpec;
use kubesync_infra::files;
use kubesync_source::kustomize::Kustomize;
use kubesync_source::{Access, LIMIT, Login, Program, Snapshot, SshKey, Toolbox};
use serde_json::{Value, from_value, json};

use super::pod::{Env, POLLING_PERIOD};

const ERROR: &str = "error.json";
/// The code of a rendering error that is the user's to mend.
const BAD_KUSTOMIZATION: &str = "1068";

/// Keeps `repo/source/rev` at the newest revision, by the variables of git-sync, oci-sync or helm-sync.
pub(super) async fn follow(root: &Path, env: Env, tools: &Arc<dyn Toolbox>) -> anyhow::Result<Infallible> {
    let (spec, access, folder) = (spec(&env)?, access(root, &env)?, root.join("repo/source"));
    let values = env.get("HELM_VALUES_FILE_PATHS").into_iter().flat_map(|list| list.split_terminator(','));
    let mut values = values.map(fs::read).collect::<Result<Vec<_>, _>>()?;
    values.extend(env.get("HELM_VALUES_YAML").map(|text| text.clone().into()));
    files::create_dir(&folder)?;
    let (mut source, mut published) = (spec.open(root, tools, values)?, None);
    loop {
        match source.fetch(&access).await {
            Ok(Snapshot { revision, .. }) if published.as_ref() == Some(&revision) => {}
            Ok(Snapshot { folder: fetched, revision }) => {
                if !folder.join(&revision).exists() {
                    Program::bare("cp", LIMIT).arg("-R").args([fetched, folder.join(&revision)]).run().await?;
                }
                publish(&folder, &revision)?;
                published = Some(revision);
            }
            Err(error) => {
                let error = json!({ "Msg": "error syncing repo", "Err": error.to_string() });
                files::write(&folder.join(ERROR), error.to_string())?;
                published = None;
            }
        }
        let pause = if published.is_some() { spec.period() } else { spec.period().min(POLLING_PERIOD * 2) };
        tokio::time::sleep(pause.max(POLLING_PERIOD)).await;
    }
}

fn spec(env: &Env) -> serde_json::Result<SourceSpec> {
    let fields = |names: &[(&str, &str)]| -> Value {
        let given = names.iter().map(|(field, variable)| (*field, json!(env.get(*variable))));
        given.chain([("auth", json!("none"))]).collect()
    };
    let seconds = |variable: &str| json!(env.get(variable).map(|count| format!("{count}s")));
    if env.contains_key("OCI_SYNC_IMAGE") {
        let mut oci = fields(&[("image", "OCI_SYNC_IMAGE")]);
        oci["period"] = seconds("OCI_SYNC_WAIT");
        from_value(oci).map(SourceSpec::Oci)
    } else if env.contains_key("HELM_REPO") {
        let mut helm = fields(&[
            ("repo", "HELM_REPO"),
            ("chart", "HELM_CHART"),
            ("version", "HELM_CHART_VERSION"),
            ("releaseName", "HELM_RELEASE_NAME"),
            ("namespace", "HELM_RELEASE_NAMESPACE"),
            ("deployNamespace", "HELM_DEPLOY_NAMESPACE"),
        ]);
        (helm["period"], helm["includeCRDs"]) = (seconds("HELM_SYNC_WAIT"), is_on(env, "HELM_INCLUDE_CRDS").into());
        from_value(helm).map(SourceSpec::Helm)
    } else {
        from_value(fields(&[("repo", "GITSYNC_REPO"), ("branch", "GITSYNC_REF"), ("period", "GITSYNC_PERIOD")]))
            .map(SourceSpec::Git)
    }
}

fn access(root: &Path, env: &Env) -> std::io::Result<Access> {
    let login =
        |prefix| Some(Login::new(env.get(&format!("{prefix}_USERNAME"))?, env.get(&format!("{prefix}_PASSWORD"))?));
    let secret =
        |variable, key| is_on(env, variable).then(|| fs::read(root.join("etc/git-secret").join(key))).transpose();
    let known_hosts = secret("GITSYNC_SSH_KNOWN_HOSTS", "known_hosts")?;
    let authority = ["GIT_SSL_CAINFO", "SSL_CERT_FILE", "HELM_CA_CERT"].into_iter().find_map(|name| env.get(name));
    Ok(Access {
        login: ["GITSYNC", "OCI_SYNC", "HELM_SYNC"].into_iter().find_map(login),
        authority: authority.map(fs::read).transpose()?,
        ssh: secret("GITSYNC_SSH", "ssh")?.map(|private| SshKey { private, known_hosts }),
        cookies: secret("GITSYNC_COOKIE_FILE", "cookie_file")?,
        trusts_anyone: env.contains_key("GIT_SSL_NO_VERIFY"),
        proxy: env.get("HTTPS_PROXY").cloned(),
        ..Access::default()
    })
}

fn is_on(env: &Env, variable: &str) -> bool {
    env.get(variable).is_some_and(|value| value == "true")
}

/// Renders each revision that `repo/source/rev` comes to, by hydration-controller's variables.
pub(super) async fn render(root: &Path, env: Env, kustomize: Kustomize) -> anyhow::Result<Infallible> {
    let (repo, dir) = (root.join("repo"), env.get("SYNC_DIR").map_or("", |dir| dir.trim_start_matches('/')));
    let (hydrated, mut done) = (repo.join("hydrated"), None);
    loop {
        if let Some(folder) = repo.join("source/rev").canonicalize().ok().filter(|it| done.as_ref() != Some(it)) {
            let revision = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let source = Snapshot { folder: done.insert(folder).clone(), revision: revision.clone() };
            files::create_dir(&hydrated)?;
            match kustomize.build(&source, dir.as_ref(), &hydrated.join(&revision)).await {
                Ok(Some(_)) => publish(&hydrated, &revision)?,
                Ok(None) => fs::remove_dir_all(&hydrated)?,
                Err(error) => {
                    let error = json!({ "Code": BAD_KUSTOMIZATION, "Error": error.to_string() });
                    files::write(&hydrated.join(ERROR), error.to_string())?;
                }
            }
            files::write(&repo.join("done"), revision)?;
        }
        tokio::time::sleep(POLLING_PERIOD / 5).await;
    }
}

/// Points `rev` at the folder that is named as the revision, in one step, and withdraws any error.
fn publish(folder: &Path, revision: &str) -> anyhow::Result<()> {
    std::os::unix::fs::symlink(revision, folder.join("next"))?;
    fs::rename(folder.join("next"), folder.join("rev"))?;
    fs::remove_file(folder.join(ERROR)).ok();
    Ok(())
}

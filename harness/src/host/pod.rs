//! As much of a kubelet as Config Sync's Pods need.
//!
//! A Pod gets a folder that stands for its root. Volumes are laid out there, and paths in its containers' arguments
//! and variables are moved there.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use futures::FutureExt;
use futures::future::select_all;
use k8s_openapi::api::core::v1::{ConfigMap, Container, EnvVar, Pod, PodSpec, Secret, Volume};
use kubesync_infra::{engine, files, kubeconfig};
use kubesync_objects::{Apply, Object, ObjectRef};
use kubesync_source::kustomize::Kustomize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Node, network, otlp, renderers, source};

const KUBECONFIG: &str = "kubeconfig";
/// It would need the namespace from a ServiceAccount's volume, and there is one copy of each program anyway.
const LEADER_ELECTION: &str = "--enable-leader-election";
/// How often a reconciler looks at the disk and sends its metrics. Config Sync's defaults are 15 s and 60 s.
pub(super) const POLLING_PERIOD: Duration = Duration::from_millis(500);

/// A container's variables. It may hold credentials.
pub(super) type Env = BTreeMap<String, String>;

struct Sandbox<'a> {
    node: &'a Node,
    pod: &'a Object,
    spec: PodSpec,
    root: PathBuf,
}

/// Runs the Pod until a part of it fails.
pub(super) async fn run(node: &Node, pod: &Object) -> anyhow::Result<Infallible> {
    let folder = node.work_dir.join(pod.uid());
    files::create_dir(&folder)?;
    let spec = pod.parse::<Pod>()?.spec.unwrap_or_default();
    let sandbox = Sandbox { node, pod, spec, root: folder.canonicalize()? };

    let api_server = network::listen(&folder.join(network::API_SERVER_SOCKET))?;
    let collector = network::listen(&folder.join(network::COLLECTOR_SOCKET))?;
    let mut parts = vec![
        network::relay_on(api_server, node.server_address.clone()).map(Ok).boxed(),
        otlp::receive(collector, &node.collector, pod).boxed(),
    ];
    let mut servers = BTreeSet::new();
    for container in &sandbox.spec.containers {
        let command = container.command.iter().flatten().next().and_then(|path| path.rsplit('/').next());
        let name = command.unwrap_or(&container.name);
        if super::PROGRAMS.contains(&name) {
            let env = sandbox.prepare(container).await?;
            parts.push(sandbox.execute(container, name, env).boxed());
        } else if super::SIDECARS.contains(&name) && node.programs.join(name).exists() {
            let mut env = sandbox.prepare(container).await?;
            servers.extend(renderers::equip(node, &sandbox.root, container, &mut env).await?);
            parts.push(sandbox.execute(container, name, env).boxed());
        } else if name == "hydration-controller" {
            let kustomize =
                Kustomize { allows_remote_bases: renderers::has_shell(container), ..node.kustomize.clone() };
            parts.push(source::render(&sandbox.root, sandbox.prepare(container).await?, kustomize).boxed());
        } else if name == "git-sync" || super::SIDECARS.contains(&name) {
            parts.push(source::follow(&sandbox.root, sandbox.prepare(container).await?, &node.kustomize.tools).boxed());
        }
    }
    for port in servers {
        parts.push(network::open_port(&folder, port)?.map(Ok).boxed());
    }
    sandbox.report_ready().await?;
    select_all(parts).await.0
}

impl Sandbox<'_> {
    /// Lays out the container's volumes, and gives its variables.
    async fn prepare(&self, container: &Container) -> anyhow::Result<Env> {
        for mount in container.volume_mounts.iter().flatten() {
            let Some(volume) = self.spec.volumes.iter().flatten().find(|volume| volume.name == mount.name) else {
                continue;
            };
            let target = self.root.join(mount.mount_path.trim_start_matches('/'));
            let mut content = self.content(volume).await?;
            if let Some(file) = &mount.sub_path {
                files::write(&target, content.remove(file).unwrap_or_default())?;
            } else {
                files::create_dir(&target)?;
                for (file, bytes) in content.iter().map(|(name, bytes)| (target.join(name), bytes)) {
                    files::create_dir(file.parent().unwrap_or(&target))?;
                    files::write_private(&file, bytes)?;
                }
            }
        }
        let mut env = Env::new();
        for source in container.env_from.iter().flatten().filter_map(|source| source.config_map_ref.as_ref()) {
            let target = ObjectRef::new("v1", "ConfigMap", self.pod.namespace(), &source.name);
            if let Some(settings) = self.node.cluster.get(&target).await? {
                env.extend(settings.parse::<ConfigMap>()?.data.unwrap_or_default());
            }
        }
        for variable in container.env.iter().flatten() {
            // One variable is a list of paths.
            let parts: Vec<_> = self.value(variable).await?.split(',').map(|it| self.relocate(container, it)).collect();
            env.insert(variable.name.clone(), parts.join(","));
        }
        Ok(env)
    }

    async fn content(&self, volume: &Volume) -> anyhow::Result<BTreeMap<String, Vec<u8>>> {
        if let Some(source) = &volume.config_map {
            let data = self.read::<ConfigMap>("ConfigMap", &source.name).await?.data.unwrap_or_default();
            let Some(items) = &source.items else {
                return Ok(data.into_iter().map(|(key, text)| (key, text.into_bytes())).collect());
            };
            return Ok(items
                .iter()
                .filter_map(|it| Some((it.path.clone(), data.get(&it.key)?.clone().into())))
                .collect());
        }
        match volume.secret.as_ref().and_then(|source| source.secret_name.as_ref()) {
            Some(name) => self.secret(name).await,
            None => Ok(BTreeMap::new()),
        }
    }

    async fn value(&self, variable: &EnvVar) -> anyhow::Result<String> {
        let Some(source) = &variable.value_from else { return Ok(variable.value.clone().unwrap_or_default()) };
        if let Some(key) = &source.secret_key_ref {
            let bytes = self.secret(&key.name).await?.remove(&key.key).unwrap_or_default();
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
        let value = match source.field_ref.as_ref().map(|field| field.field_path.as_str()) {
            Some("metadata.name") => Some(self.pod.name()),
            Some("metadata.namespace") => self.pod.namespace(),
            Some(path) => {
                path.strip_prefix("metadata.labels['").and_then(|rest| self.pod.label(rest.strip_suffix("']")?))
            }
            None => None,
        };
        value
            .map(str::to_owned)
            .with_context(|| format!("cannot work out the variable {} outside a cluster", variable.name))
    }

    async fn secret(&self, name: &str) -> anyhow::Result<BTreeMap<String, Vec<u8>>> {
        let data = self.read::<Secret>("Secret", name).await?.data.unwrap_or_default();
        Ok(data.into_iter().map(|(key, bytes)| (key, bytes.0)).collect())
    }

    async fn read<T: DeserializeOwned>(&self, kind: &str, name: &str) -> anyhow::Result<T> {
        let target = ObjectRef::new("v1", kind, self.pod.namespace(), name);
        Ok(self.node.cluster.get(&target).await?.with_context(|| format!("{target} does not exist"))?.parse()?)
    }

    fn relocate(&self, container: &Container, text: &str) -> String {
        let mounts: Vec<_> = container.volume_mounts.iter().flatten().map(|mount| mount.mount_path.as_str()).collect();
        relocate(text, &mounts, &self.root)
    }

    async fn execute(&self, container: &Container, name: &str, env: Env) -> anyhow::Result<Infallible> {
        let account = self.spec.service_account_name.as_deref().unwrap_or("default");
        let token = engine::token(&self.node.cluster, self.pod.namespace().unwrap_or_default(), account).await?;
        let kubeconfig = self.root.join(KUBECONFIG);
        files::write_private(&kubeconfig, kubeconfig::render(account, &self.node.server, &json!({ "token": token })))?;

        let args = container.args.iter().flatten().filter(|arg| *arg != LEADER_ELECTION);
        let mut command = network::isolated(&self.root, &self.node.programs.join(name))?;
        command.args(args.map(|arg| self.relocate(container, arg)));
        command.envs(env);
        let period = format!("{}ms", POLLING_PERIOD.as_millis());
        command.envs(["RECONCILER_POLLING_PERIOD", "HYDRATION_POLLING_PERIOD"].map(|name| (name, &period)));
        command.env("OTEL_METRIC_EXPORT_INTERVAL", POLLING_PERIOD.as_millis().to_string());
        command.env("KUBECONFIG", kubeconfig).env("HOME", &self.root).env("GCE_METADATA_HOST", "127.0.0.1:1");
        bail!("{name} has ended ({})", command.attached().await?)
    }

    /// The Pod has been ready since 1970, so that no Deployment waits out its `minReadySeconds`.
    async fn report_ready(&self) -> anyhow::Result<()> {
        let ready = json!({ "type": "Ready", "status": "True", "lastTransitionTime": "1970-01-02T00:00:00Z" });
        let patch = json!({ "status": { "phase": "Running", "conditions": [ready] } });
        self.node.cluster.merge(&self.pod.reference(), "/status", &patch, Apply::by("kubesync")).await?;
        Ok(())
    }
}

/// Moves a path in one of `mounts`, alone or as the value of a flag, beneath `root`.
fn relocate(text: &str, mounts: &[&str], root: &Path) -> String {
    let start = if text.starts_with('-') { text.find('=').map_or(0, |equals| equals + 1) } else { 0 };
    let (flag, path) = text.split_at(start);
    let mounted = mounts.iter().any(|mount| Path::new(path).starts_with(mount));
    if mounted { format!("{flag}{}{path}", root.display()) } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("--source-dir=/repo/source/rev", "--source-dir=/pod/repo/source/rev")]
    #[case("/repo", "/pod/repo")]
    #[case("/repository", "/repository")]
    #[case("file:///repo/a.git", "file:///repo/a.git")]
    #[case("--hydrated-link=rev", "--hydrated-link=rev")]
    fn only_paths_in_volumes_are_moved(#[case] text: &str, #[case] moved: &str) {
        assert_eq!(super::relocate(text, &["/repo"], "/pod".as_ref()), moved);
    }
}

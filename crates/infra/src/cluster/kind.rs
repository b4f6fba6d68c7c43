//! Clusters made by the `kind` program. Every call names our own kubeconfig, so the user's is never touched.

use std::io;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kubesync_objects::{Connection, yaml};
use kubesync_source::{Program, program};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::KUBECONFIG;
use super::container_engine::ContainerEngine;
use crate::daemon::{self, Daemon};
use crate::files::{self, cannot};
use crate::tools::{self, Tool, Tools};

/// The variable that names the node image when [`Options::image`] does not.
pub const IMAGE_VARIABLE: &str = "KUBESYNC_KIND_IMAGE";

const RECORD: &str = "kind.json";
const CONFIG: &str = "kind-config.json";
const CREATE: &str = "kind-create";
/// How long Docker may take over a container that was asked for just before kind was killed.
const STRAGGLER_LIMIT: Duration = Duration::from_secs(4);
const DELETE_LIMIT: Duration = Duration::from_secs(30);
/// How long an image may take to reach the nodes, or their logs to come back.
const COPY_LIMIT: Duration = Duration::from_mins(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// kind did not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("kind cannot reach Docker; start it, or use the local cluster")]
    NoContainerEngine(#[source] program::Error),
    #[error("cannot create the kind cluster {name}")]
    Create { name: String, source: daemon::Error },
    #[error("cannot {action} the kind cluster {name}")]
    Command { action: String, name: String, source: program::Error },
    #[error("the kind cluster {0} still has containers after its deletion")]
    Survived(String),
    #[error("{} does not describe a kind cluster", path.display())]
    Record { path: PathBuf, source: serde_json::Error },
    #[error(transparent)]
    Tools(#[from] tools::Error),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// How to make the cluster. The default is one node, of the version that the [`Tools`] are for.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The node image.
    pub image: Option<String>,
    /// How many worker nodes to add to those that `config` lists.
    pub workers: u8,
    /// More of kind's configuration.
    pub config: Config,
    /// Images in the local container engine, to copy onto the nodes.
    pub load_images: Vec<String>,
}

/// kind's `Cluster` configuration. kind itself judges the fields that are not named here.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Config {
    #[serde(default)]
    nodes: Vec<Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl std::str::FromStr for Config {
    type Err = yaml::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(yaml::read(text)?.pop().unwrap_or_default())
    }
}

impl Options {
    /// A node without an image gets that of another, so that the cluster has one version, or else `default_image`.
    fn render(&self, default_image: &str) -> Value {
        let Config { mut nodes, rest } = self.config.clone();
        if nodes.is_empty() {
            nodes.push(json!({ "role": "control-plane" }));
        }
        nodes.extend((0..self.workers).map(|_| json!({ "role": "worker" })));
        let image = nodes.iter().find_map(|node| node.get("image")).cloned().unwrap_or_else(|| default_image.into());
        for node in nodes.iter_mut().filter_map(Value::as_object_mut) {
            node.entry("image").or_insert_with(|| image.clone());
        }
        let mut config = json!({ "apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "nodes": nodes });
        for (key, value) in rest {
            config[key] = value;
        }
        config
    }
}

/// Written before the cluster is made, so that whoever finds the entry can delete it.
#[derive(Serialize, Deserialize)]
struct Record {
    program: PathBuf,
    name: String,
    nodes: usize,
    #[serde(default)]
    engine: ContainerEngine,
}

impl Record {
    fn load(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(RECORD);
        if !path.exists() {
            return Ok(None);
        }
        serde_json::from_str(&files::read(&path)?).map_err(|source| Error::Record { path, source })
    }

    fn command(&self, verb: [&str; 2], limit: Duration) -> Program {
        let mut command = Program::inheriting(&self.program, limit);
        command.args(verb).args(["--name", &self.name]);
        self.engine.direct(&mut command);
        command
    }

    /// How many of its containers exist, running or not.
    fn listed_nodes(&self) -> Result<usize, Error> {
        let listed = self.command(["get", "nodes"], DELETE_LIMIT).run_blocking().map_err(self.cannot("look at"))?;
        Ok(String::from_utf8_lossy(&listed).lines().count())
    }

    fn cannot(&self, action: impl Into<String>) -> impl FnOnce(program::Error) -> Error {
        |source| Error::Command { action: action.into(), name: self.name.clone(), source }
    }
}

/// Makes a cluster, and records it in `folder`. `start` starts a named daemon there.
pub(super) async fn create(
    folder: &Path,
    name: String,
    options: &Options,
    tools: &Tools,
    start: impl FnOnce(&str, &Path, Vec<&str>) -> Result<Daemon, daemon::Error>,
) -> Result<(), Error> {
    let config = options.render(&tools.kubernetes().unwrap_or_default().node_image());
    let nodes = config["nodes"].as_array().map_or(0, Vec::len);
    let (program, engine) = (tools.require(Tool::Kind).await?, ContainerEngine::current().await);
    let record = Record { program, name, nodes, engine };
    // A cluster that was recorded without a container engine could never be confirmed as deleted.
    record.command(["get", "nodes"], DELETE_LIMIT).text().await.map_err(Error::NoContainerEngine)?;
    files::write(&folder.join(CONFIG), config.to_string())?;
    files::write_private(&folder.join(RECORD), json!(record).to_string())?;

    // Failed nodes are retained for their logs, and go with the entry.
    let mut args = vec!["create", "cluster", "--retain", "--wait=5m", "--name", &record.name];
    args.extend(["--config", CONFIG, "--kubeconfig", KUBECONFIG]);
    let image = options.image.clone().or_else(|| std::env::var(IMAGE_VARIABLE).ok().filter(|it| !it.is_empty()));
    args.extend(image.iter().flat_map(|image| ["--image", image]));
    // As a daemon it dies with its owner, and so cannot go on making containers behind a sweep.
    let created = async { start(CREATE, &record.program, args)?.finish().await };
    created.await.map_err(|source| Error::Create { name: record.name.clone(), source })?;

    for image in &options.load_images {
        let loaded = record.command(["load", "docker-image"], COPY_LIMIT).args(["--", image]).text().await;
        loaded.map_err(record.cannot(format!("load {image} into")))?;
    }
    Ok(())
}

/// Deletes the cluster that `folder` records, if it records one.
pub(crate) fn delete(folder: &Path) -> Result<(), Error> {
    let Some(record) = Record::load(folder)? else { return Ok(()) };
    // Docker finishes a container even if its client has died. It lists it late, and can remove it only later still.
    let started = Instant::now();
    let cut_short = Daemon::new(folder, CREATE).is_unfinished();
    while cut_short && started.elapsed() < STRAGGLER_LIMIT && record.listed_nodes()? < record.nodes {
        std::thread::sleep(POLL_INTERVAL);
    }
    loop {
        let mut delete = record.command(["delete", "cluster"], DELETE_LIMIT);
        delete.arg("--kubeconfig").arg(folder.join(KUBECONFIG));
        delete.run_blocking().map_err(record.cannot("delete"))?;
        match record.listed_nodes()? {
            0 => return Ok(()),
            _ if started.elapsed() > DELETE_LIMIT => return Err(Error::Survived(record.name)),
            _ => std::thread::sleep(POLL_INTERVAL),
        }
    }
}

pub(super) async fn export_logs(folder: &Path, destination: &Path) -> Result<(), Error> {
    let Some(record) = Record::load(folder)? else { return Ok(()) };
    let private = folder.join("kind-logs");
    let exported = record.command(["export", "logs"], COPY_LIMIT).arg("--").arg(&private).text().await;
    // These list each node's environment, where a proxy's password may be.
    for inspection in files::list(&private).into_iter().flatten().map(|node| node.join("inspect.json")) {
        if inspection.exists() {
            std::fs::remove_file(&inspection).map_err(cannot("remove", &inspection))?;
        }
    }
    let copied = Program::bare("cp", COPY_LIMIT).args(["-R", "--"]).args([&private, destination]).text().await;
    exported.and(copied).map(drop).map_err(record.cannot("export the logs of"))
}

/// Whether `folder` records a cluster whose API server's port is closed, as it is once the container has stopped.
pub(crate) fn has_stopped(folder: &Path) -> bool {
    let refuses = || {
        let server = Connection::from_file(folder.join(KUBECONFIG)).server().ok()?.server?;
        let error = TcpStream::connect(server.strip_prefix("https://")?).err()?;
        Some(error.kind() == io::ErrorKind::ConnectionRefused)
    };
    folder.join(RECORD).exists() && refuses() == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_join_the_nodes_of_the_users_configuration() {
        let config = "nodes: [{role: control-plane, labels: {a: b}}]\nnetworking: {ipFamily: dual}".parse().unwrap();
        assert_eq!(
            Options { workers: 1, config, ..Options::default() }.render("ours"),
            json!({
                "apiVersion": "kind.x-k8s.io/v1alpha4",
                "kind": "Cluster",
                "networking": { "ipFamily": "dual" },
                "nodes": [{ "role": "control-plane", "labels": { "a": "b" }, "image": "ours" }, { "role": "worker", "image": "ours" }],
            })
        );
    }

    #[test]
    fn the_image_of_the_users_node_stays_and_is_that_of_the_workers() {
        let config = "nodes: [{image: theirs}]".parse().unwrap();
        let rendered = Options { workers: 1, config, ..Options::default() }.render("ours");
        assert_eq!(rendered["nodes"], json!([{ "image": "theirs" }, { "role": "worker", "image": "theirs" }]));
    }
}

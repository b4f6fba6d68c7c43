//! Which container engine kind talks to.
//!
//! kind reports success when it is asked to delete a cluster that its engine does not have. So the engine is written
//! down with the cluster, and whoever deletes it talks to the same one, whatever their shell says.

use std::{collections::BTreeMap, time::Duration};

use kubesync_source::Program;
use serde::{Deserialize, Serialize};

/// How long a client may take to answer from its own files.
const LIMIT: Duration = Duration::from_secs(30);

const PROVIDER: &str = "KIND_EXPERIMENTAL_PROVIDER";
const CONTEXT: &str = "DOCKER_CONTEXT";
const HOST: &str = "DOCKER_HOST";

/// The variables by which kind, Docker, Podman and nerdctl choose an engine and reach it.
const VARIABLES: [&str; 13] = [
    PROVIDER,
    CONTEXT,
    HOST,
    "DOCKER_CERT_PATH",
    "DOCKER_CONFIG",
    "DOCKER_TLS",
    "DOCKER_TLS_VERIFY",
    "CONTAINER_CONNECTION",
    "CONTAINER_HOST",
    "CONTAINER_SSHKEY",
    "CONTAINERS_STORAGE_CONF",
    "CONTAINERD_ADDRESS",
    "CONTAINERD_NAMESPACE",
];

/// kind takes the first of these whose `-v` prints its own name, which Podman's stand-in for `docker` does not.
const PROVIDERS: [&str; 4] = ["docker", "nerdctl", "finch", "podman"];

/// The value of each variable, or that it was unset. An entry of version 0.1.0 has none, and so changes nothing.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ContainerEngine(BTreeMap<String, Option<String>>);

impl ContainerEngine {
    /// The one that kind would choose now. What no variable says is asked, since `docker context use` may change it.
    pub async fn current() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut values: BTreeMap<_, _> = VARIABLES.into_iter().map(|name| (name.to_owned(), variable(name))).collect();
        let provider = if let Some(named) = variable(PROVIDER) { Some(named) } else { detect_provider().await };
        if provider.as_deref() == Some("docker") && variable(HOST).or(variable(CONTEXT)).is_none() {
            let context = Program::inheriting("docker", LIMIT).args(["context", "show"]).text().await;
            values.insert(CONTEXT.to_owned(), context.ok());
        }
        values.insert(PROVIDER.to_owned(), provider);
        Self(values)
    }

    /// Has `kind` talk to this engine.
    pub fn direct(&self, kind: &mut Program) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => kind.env(name, value),
                None => kind.env_remove(name),
            };
        }
    }
}

async fn detect_provider() -> Option<String> {
    for program in PROVIDERS {
        let version = Program::inheriting(program, LIMIT).arg("-v").text().await;
        if version.is_ok_and(|version| version.to_lowercase().starts_with(&format!("{program} version"))) {
            return Some(program.to_owned());
        }
    }
    None
}

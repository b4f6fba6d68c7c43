//! Runs a credential plugin.
//!
//! kube runs one three times for each client, blocks while it does, and never again for a token without an expiry.

use std::{
    collections::VecDeque,
    io,
    process::{ExitStatus, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig};
use serde::Deserialize;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, BufReader},
    process::Command,
};

use super::{
    ConnectError,
    address::authorization,
    credentials::{self, Credentials},
    tls::{Identity, Trust},
};
use crate::Cause;

/// The most that is read of its answer, and of one line of its messages.
const MAX_OUTPUT: u64 = 1 << 20;
/// How many of its last messages an error quotes.
const QUOTED_LINES: usize = 15;
/// How long to wait for the last messages of one that has failed. A child of it may hold the pipe open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(super) struct Plugin {
    command: String,
    args: Vec<String>,
    env: Vec<(String, String)>,
    install_hint: Option<String>,
    /// The end of what it printed on stderr in its last run.
    said: Mutex<VecDeque<String>>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl Plugin {
    pub fn new(exec: &ExecConfig, cluster: &Cluster) -> Result<Self, ConnectError> {
        let invalid = |problem| ConnectError::invalid("the credential plugin", problem);
        let command = exec.command.clone().filter(|it| !it.is_empty()).ok_or_else(|| invalid("has no command"))?;
        let mut env = Vec::new();
        for variable in exec.env.iter().flatten() {
            let name = variable.get("name").filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| invalid("has a variable without a name"))?;
            env.push((name.clone(), variable.get("value").cloned().unwrap_or_default()));
        }
        // Terraform owns the terminal, and an engine has none.
        let mut spec = json!({ "interactive": false });
        if exec.provide_cluster_info {
            spec["cluster"] = cluster_info(cluster)?;
        }
        let info = json!({ "apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec });
        env.push(("KUBERNETES_EXEC_INFO".to_owned(), info.to_string()));
        let (args, install_hint) = (exec.args.clone().unwrap_or_default(), exec.install_hint.clone());
        Ok(Self { command, args, env, install_hint, said: Mutex::default() })
    }

    /// Runs it to its end. Dropping the future kills it. No error quotes its stdout, arguments or environment.
    pub async fn run(&self) -> Result<Credentials, Cause> {
        let failed = |problem: &str| Cause::Unusable(self.describe(problem));
        match self.output().await {
            Ok((status, stdout)) if status.success() => parse(&stdout).map_err(failed),
            Ok((status, _)) => Err(failed(&format!("failed ({status})"))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let hint = self.install_hint.as_deref().map(|hint| format!("\n{}", printable(hint.trim())));
                Err(failed(&format!("is not installed, or not on PATH{}", hint.unwrap_or_default())))
            }
            Err(error) => Err(failed(&format!("cannot be run: {error}"))),
        }
    }

    /// A sentence about it, and what it has said, which may be how to log in.
    pub fn describe(&self, state: &str) -> String {
        let said = self.said().make_contiguous().join("\n");
        format!("the credential plugin {} {state}{}{said}", self.command, if said.is_empty() { "" } else { ": " })
    }

    async fn output(&self) -> io::Result<(ExitStatus, Vec<u8>)> {
        self.said().clear();
        let mut command = Command::new(&self.command);
        command.args(&self.args).envs(self.env.iter().map(|(name, value)| (name, value))).kill_on_drop(true);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut listening = std::pin::pin!(futures::FutureExt::fuse(self.listen(stderr)));
        let mut finishing = std::pin::pin!(async {
            let mut answer = Vec::new();
            stdout.take(MAX_OUTPUT).read_to_end(&mut answer).await?;
            io::Result::Ok((child.wait().await?, answer))
        });
        tokio::select! {
            biased;
            () = &mut listening => finishing.await,
            finished = &mut finishing => {
                if !finished.as_ref().is_ok_and(|(status, _)| status.success()) {
                    tokio::time::timeout(LAST_WORDS, listening).await.ok();
                }
                finished
            }
        }
    }

    async fn listen(&self, stderr: impl AsyncRead + Unpin) {
        let (mut stderr, mut bytes) = (BufReader::new(stderr), Vec::new());
        while (&mut stderr).take(MAX_OUTPUT).read_until(b'\n', &mut bytes).await.is_ok_and(|count| count > 0) {
            let line = printable(String::from_utf8_lossy(&std::mem::take(&mut bytes)).trim());
            tracing::warn!("{}: {line}", self.command);
            let mut said = self.said();
            said.extend(Some(line).filter(|line| !line.is_empty()));
            if said.len() > QUOTED_LINES {
                said.pop_front();
            }
        }
    }

    fn said(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.said.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn cluster_info(cluster: &Cluster) -> Result<serde_json::Value, ConnectError> {
    let without_authority =
        Cluster { certificate_authority: None, certificate_authority_data: None, ..cluster.clone() };
    let mut info = ExecAuthCluster::try_from(&without_authority)?;
    if let Trust::Authorities(pem) = credentials::trust(cluster)? {
        info.certificate_authority_data = Some(pem);
    }
    let mut info = json!(info);
    if cluster.disable_compression == Some(true) {
        info["disable-compression"] = true.into();
    }
    Ok(info)
}

/// The error is the end of a sentence about the plugin.
fn parse(stdout: &[u8]) -> Result<Credentials, &'static str> {
    let printed = crate::yaml::read::<ExecCredential>(&String::from_utf8_lossy(stdout));
    let printed = printed.ok().and_then(|documents| documents.into_iter().next());
    let status = printed.ok_or("printed no ExecCredential")?.status.unwrap_or_default();
    let [token, certificate, key] =
        [status.token, status.client_certificate_data, status.client_key_data].map(|it| it.filter(|it| !it.is_empty()));
    let identity = match (certificate, key) {
        (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
        (None, None) if token.is_some() => None,
        (None, None) => return Err("printed neither a token nor a certificate"),
        _ => return Err("printed only one of a certificate and its key"),
    };
    let authorization = token.map(|token| authorization("Bearer", &token)).transpose();
    let authorization = authorization.map_err(|_| "printed a token with a control character in it")?;
    let expires = status.expiration_timestamp.map(|text| text.parse::<Timestamp>()).transpose();
    let expires = expires.map_err(|_| "printed an expirationTimestamp that is not RFC 3339")?;
    // A plugin in Go prints the year 1 for a time that it has not set.
    let expires = expires.filter(|time| *time > Timestamp::UNIX_EPOCH).map(Into::into);
    Ok(Credentials { authorization, identity, expires })
}

/// Drops the characters with which a text could steer the user's terminal.
fn printable(text: &str) -> String {
    text.chars().filter(|character| !character.is_control() || matches!(character, '\n' | '\t')).collect()
}

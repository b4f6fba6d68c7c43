//! Why there is no connection, and whether another try may get one.

use std::{error::Error, io, iter::successors, path::PathBuf};

use kube::{
    client::AuthError,
    config::{InClusterError, KubeconfigError},
};

use super::handshake;
use crate::Cause;

/// Why the settings give no connection.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// There is no kubeconfig and no host.
    #[error("no cluster is named")]
    NoCluster,
    /// There are two sources of settings.
    #[error("give only one of a kubeconfig's text, kubeconfig files and in_cluster")]
    Ambiguous,
    /// The kubeconfig is not YAML of the right shape. The parser's message would quote it, credentials and all.
    #[error("{name} is not a valid kubeconfig{}", line.map(|line| format!(": see line {line}")).unwrap_or_default())]
    Malformed {
        /// The file, or words for the text.
        name: String,
        /// Where.
        line: Option<u64>,
    },
    /// The kubeconfig has no current context, and the settings name none.
    #[error("the kubeconfig has no current context; name one of its contexts")]
    NoContext,
    /// The kubeconfig lacks a part that the settings name.
    #[error("the kubeconfig has no {part} named {name:?}{hint}")]
    Missing {
        /// `context`, `cluster` or `user`.
        part: &'static str,
        /// Its name.
        name: String,
        /// A likely misspelling.
        hint: String,
    },
    /// One file has two parts of the name that is wanted.
    #[error("the kubeconfig has more than one {part} named {name:?}")]
    Duplicate {
        /// `context`, `cluster` or `user`.
        part: &'static str,
        /// Its name.
        name: String,
    },
    /// A setting has a value that cannot be used. The value is not quoted, since it may be a credential.
    #[error("{setting} {problem}")]
    Invalid {
        /// Which, in words.
        setting: String,
        /// What is wrong, as the rest of the sentence.
        problem: String,
    },
    /// A file that the kubeconfig names cannot be read.
    #[error("cannot read {what} from {}: {error}", path.display())]
    Unreadable {
        /// What it should hold.
        what: &'static str,
        /// The file.
        path: PathBuf,
        /// Why.
        error: io::Error,
    },
    /// The kubeconfig cannot be used.
    #[error("{0}")]
    Kubeconfig(#[from] KubeconfigError),
    /// We do not run in a pod.
    #[error("cannot use the pod's ServiceAccount: {0}")]
    InCluster(#[from] InClusterError),
    /// The credentials or certificates cannot be used.
    #[error("cannot set up the client: {0}")]
    Client(String),
}

impl ConnectError {
    /// Whether a kubeconfig file does not exist.
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Kubeconfig(KubeconfigError::ReadConfig(error, _)) if error.kind() == io::ErrorKind::NotFound)
    }

    pub(super) fn invalid(setting: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { setting: setting.into(), problem: problem.into() }
    }
}

impl From<ConnectError> for Cause {
    fn from(error: ConnectError) -> Self {
        Self::Unusable(error.to_string())
    }
}

/// The innermost cause says most, and kube's own words would include the output of an authentication provider.
impl From<kube::Error> for Cause {
    fn from(error: kube::Error) -> Self {
        if let Some(known) = chain(&error).find_map(recognise) {
            return known;
        }
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            kube::Error::HyperError(_) | kube::Error::Service(_) | kube::Error::ReadEvents(_) => {
                Self::Unreachable(innermost(&error))
            }
            _ => Self::Unusable(innermost(&error)),
        }
    }
}

/// What it means that a connection to `peer` failed.
pub(super) fn unreachable(peer: &str, error: &(dyn Error + 'static)) -> Cause {
    match chain(error).find_map(recognise) {
        Some(Cause::Unusable(why)) => Cause::Unusable(format!("{peer}: {why}")),
        _ => Cause::Unreachable(format!("{peer}: {}", innermost(error))),
    }
}

fn recognise(error: &(dyn Error + 'static)) -> Option<Cause> {
    if let Some(cause) = error.downcast_ref::<Cause>() {
        return Some(cause.clone());
    }
    if let Some(error) = error.downcast_ref::<rustls::Error>() {
        return handshake::explain(error).map(Cause::Unusable);
    }
    Some(Cause::Unusable(match error.downcast_ref()? {
        AuthError::AuthExecRun { out, .. } => {
            format!("the auth-provider failed ({}): {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
        }
        other => format!("the auth-provider failed: {other}"),
    }))
}

fn innermost(error: &(dyn Error + 'static)) -> String {
    chain(error).last().unwrap_or(error).to_string()
}

/// The error and its causes. The `source` of an `io::Error` would skip the error that it wraps.
fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    })
}

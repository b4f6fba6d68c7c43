//! A source as statuses and marks name it.

use kubesync_api::sync::{GitStatus, HelmStatus, OciStatus, StageStatus};
use serde_json::json;

/// A source with its defaults filled in.
#[derive(Clone, Debug)]
pub enum Origin {
    Git(GitStatus),
    Oci(OciStatus),
    Helm(HelmStatus),
}

impl Origin {
    /// The folder to sync.
    pub fn dir(&self) -> &str {
        match self {
            Self::Git(GitStatus { dir, .. }) | Self::Oci(OciStatus { dir, .. }) => dir,
            Self::Helm(helm) => &helm.chart,
        }
    }

    /// A stage that names this source, and says nothing else.
    pub fn stage(&self) -> StageStatus {
        let mut stage = StageStatus::default();
        match self.clone() {
            Self::Git(git) => stage.git_status = Some(git),
            Self::Oci(oci) => stage.oci_status = Some(oci),
            Self::Helm(helm) => stage.helm_status = Some(helm),
        }
        stage
    }

    /// The value of each object's `git-context` annotation, which is JSON with its fields in this order.
    pub fn context(&self) -> String {
        let fields = match self {
            Self::Git(git) => {
                vec![&git.repo, &git.branch, &git.revision].into_iter().zip(&["repo", "branch", "rev"][..])
            }
            Self::Oci(oci) => vec![&oci.image].into_iter().zip(&["repo"][..]),
            Self::Helm(helm) => vec![&helm.repo, &helm.version].into_iter().zip(&["repo", "rev"][..]),
        };
        let fields: Vec<_> = fields.map(|(value, name)| format!("\"{name}\":{}", json!(value))).collect();
        format!("{{{}}}", fields.join(","))
    }

    /// The value of the sync's `image-to-sync` annotation. For a chart, Config Sync puts the version where a digest
    /// belongs.
    pub fn image(&self, revision: &str) -> Option<String> {
        match self {
            Self::Oci(oci) => Some(&oci.image),
            Self::Helm(helm) => Some(&helm.repo).filter(|repo| repo.starts_with("oci://")),
            Self::Git(_) => None,
        }
        .map(|image| format!("{image}@sha256:{revision}"))
    }
}

//! The one rule for "is it synced?".

use std::fmt;

use super::{
    Condition, SourceType, Stage, StageStatus, SyncError, SyncObject, SyncSpec,
    spec::{clean_dir, set},
};

/// What a sync's status says about its current spec.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The commit is applied, and nothing went wrong.
    Synced {
        /// The commit, in full.
        commit: String,
    },
    /// There is no answer yet, for the reason given.
    Pending(String),
    /// The reconciler reports errors. It keeps trying, so they may heal.
    Failed(Vec<(Stage, SyncError)>),
    /// The manager will not run a reconciler.
    Stalled {
        /// `Validation`, or the kind of the object that it could not write.
        reason: String,
        /// The manager's words.
        message: String,
    },
}

/// What either engine says of a Secret or a ConfigMap that is missing or unfit.
const ABOUT_AN_INPUT: [&str; 4] = ["not found", "is not present in", "has no key", "ConfigMap"];

impl Verdict {
    /// Whether only a change of the spec can alter it. A Secret or a ConfigMap may yet appear, or be mended.
    ///
    /// Config Sync gives all these stalls one reason and one code, so only the message tells them apart.
    pub fn is_hopeless(&self) -> bool {
        let Self::Stalled { reason, message } = self else { return false };
        reason == "Validation" && !ABOUT_AN_INPUT.iter().any(|words| message.contains(words))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Synced { commit } => write!(f, "synced at commit {commit}"),
            Self::Pending(reason) => f.write_str(reason),
            Self::Failed(errors) => {
                f.write_str("it reports errors:")?;
                errors.iter().try_for_each(|(stage, error)| write!(f, "\n  {stage}: {error}"))
            }
            Self::Stalled { reason, message } => {
                write!(f, "it is stalled ({reason}): {}", message.split("\n\n").next().unwrap_or_default())
            }
        }
    }
}

impl SyncObject {
    /// Judges the status at `commit`, which may be abbreviated, or else at the commit last fetched.
    ///
    /// A stage counts only if it reports the spec's source: after a change of the spec, the old reconciler's
    /// words stay in the status for a while.
    pub fn verdict(&self, commit: Option<&str>) -> Verdict {
        let (spec, status) = (&self.spec, &self.status);
        let pending = |reason: &str| Verdict::Pending(reason.to_owned());
        if self.metadata.deletion_timestamp.is_some() {
            return pending("it is being deleted");
        }
        if status.observed_generation == 0 {
            return pending("it has no status: is Config Sync running in this cluster?");
        }
        if status.observed_generation != self.metadata.generation {
            return pending("the manager has not seen the latest spec");
        }
        if let Some(stall) = status.condition(Condition::STALLED).filter(|condition| condition.holds()) {
            return Verdict::Stalled { reason: stall.reason.clone(), message: stall.message.clone() };
        }
        if !reports(spec, &status.source) {
            return pending("no reconciler has reported on this source");
        }

        let fetched = status.source.commit.as_str();
        // A chart's version is never abbreviated: 1.0.0 is not 1.0.0-rc.1.
        let is_meant = |wanted: &str| match spec.source_type {
            SourceType::Helm => fetched.trim_start_matches('v') == wanted.trim_start_matches('v'),
            SourceType::Git | SourceType::Oci => fetched.starts_with(wanted),
        };
        // A failed fetch leaves the commit empty, and counts against whichever commit was wanted.
        if let Some(wanted) = commit.filter(|wanted| !fetched.is_empty() && !is_meant(wanted)) {
            return Verdict::Pending(format!("it has fetched commit {fetched}, not {wanted}"));
        }
        let is_current = |stage: &Stage| status.stage(*stage).commit == fetched && reports(spec, status.stage(*stage));
        let current = Stage::ALL.into_iter().filter(is_current);
        let errors: Vec<_> = current
            .flat_map(|stage| status.stage(stage).errors.iter().map(move |error| (stage, error.clone())))
            .collect();
        if !errors.is_empty() {
            return Verdict::Failed(errors);
        }

        if fetched.is_empty() {
            return pending("it has fetched nothing");
        }
        if let Some(stage) = Stage::ALL.into_iter().find(|stage| !is_current(stage)) {
            return Verdict::Pending(format!("the {stage} stage has not reached commit {fetched}"));
        }
        let unsettled = |it: &&Condition| it.holds() || it.error_summary.is_some_and(|errors| errors.total_count > 0);
        if let Some(condition) = status.conditions.iter().find(unsettled) {
            return Verdict::Pending(format!("condition {}: {}", condition.kind, condition.message));
        }
        let rendering = status.rendering.message.as_str();
        if ![StageStatus::RENDERING_SKIPPED, StageStatus::RENDERING_SUCCEEDED].contains(&rendering) {
            return Verdict::Pending(format!("rendering has not finished: {rendering}"));
        }
        let attempt_ended = status.condition(Condition::SYNCING).is_none_or(|syncing| syncing.commit == fetched);
        if !attempt_ended || status.last_synced_commit != fetched {
            return Verdict::Pending(format!("it has not finished commit {fetched}"));
        }
        Verdict::Synced { commit: fetched.to_owned() }
    }
}

/// Whether the stage worked on the source that the spec names.
fn reports(spec: &SyncSpec, stage: &StageStatus) -> bool {
    match spec.source_type {
        SourceType::Git => spec.git.as_ref().is_some_and(|git| stage.git_status == Some(git.status())),
        SourceType::Oci => (spec.oci.as_ref().zip(stage.oci_status.as_ref()))
            .is_some_and(|(oci, reported)| reported.image == oci.image && reported.dir == clean_dir(oci.dir.as_ref())),
        SourceType::Helm => spec.helm.as_ref().zip(stage.helm_status.as_ref()).is_some_and(|(helm, reported)| {
            // For a range, the status has that range or the version that was picked from it.
            let exact = set(helm.version.as_ref()).map(|version| version.trim_start_matches('v')).filter(is_exact);
            reported.repo == helm.repo
                && reported.chart == helm.chart
                && exact.is_none_or(|version| version == reported.version.trim_start_matches('v'))
        }),
    }
}

fn is_exact(version: &&str) -> bool {
    let release = version.split(['-', '+']).next().unwrap_or_default();
    release.split('.').map(|number| number.parse::<u64>().is_ok()).eq([true; 3]) && !version.contains([' ', ',', '|'])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn synced() -> Value {
        let git = json!({ "repo": "r", "branch": "main", "revision": "HEAD", "dir": "apps" });
        json!({
            "kind": "RootSync",
            "metadata": { "generation": 2 },
            "spec": { "git": { "repo": "r", "auth": "none", "branch": "main", "dir": "/apps/", "revision": "" } },
            "status": {
                "observedGeneration": 2,
                "lastSyncedCommit": "abcdef",
                "conditions": [{ "type": "Syncing", "status": "False", "commit": "abcdef", "errorSummary": {} }],
                "source": { "commit": "abcdef", "gitStatus": git },
                "rendering": { "commit": "abcdef", "gitStatus": git, "message": "Rendering skipped" },
                "sync": { "commit": "abcdef", "gitStatus": git },
            },
        })
    }

    fn judge(object: Value, commit: Option<&str>) -> Verdict {
        serde_json::from_value::<SyncObject>(object).unwrap().verdict(commit)
    }

    #[test]
    fn a_clean_status_is_synced_at_its_own_commit_only() {
        for commit in [None, Some("abcdef"), Some("abc")] {
            assert_eq!(judge(synced(), commit), Verdict::Synced { commit: "abcdef".to_owned() });
        }
        assert!(matches!(judge(synced(), Some("123")), Verdict::Pending(_)));
    }

    #[rstest]
    #[case("/metadata/generation", json!(3))]
    #[case("/spec/git/repo", json!("other"))]
    #[case("/spec/git/branch", json!("other"))]
    #[case("/spec/git/revision", json!("v1"))]
    #[case("/spec/git/dir", json!("other"))]
    #[case("/status/lastSyncedCommit", json!("old"))]
    #[case("/status/sync/commit", json!("old"))]
    #[case("/status/sync/gitStatus/dir", json!("old"))]
    #[case("/status/rendering/message", json!("Rendering is still in progress"))]
    #[case("/status/conditions/0/status", json!("True"))]
    #[case("/status/conditions/0/commit", json!("old"))]
    #[case("/status/conditions/0/errorSummary", json!({ "totalCount": 1 }))]
    fn any_part_that_lags_withholds_the_verdict(#[case] pointer: &str, #[case] value: Value) {
        let mut object = synced();
        *object.pointer_mut(pointer).unwrap() = value;
        assert!(matches!(judge(object, None), Verdict::Pending(_)));
    }

    #[test]
    fn errors_about_another_source_or_commit_do_not_count() {
        let mut object = synced();
        object["status"]["sync"]["errors"] = json!([{ "code": "2009", "errorMessage": "KNV2009: no" }]);
        assert!(matches!(judge(object.clone(), None), Verdict::Failed(_)));
        assert!(matches!(judge(object.clone(), Some("123")), Verdict::Pending(_)));
        object["spec"]["git"]["branch"] = json!("fixed");
        assert!(matches!(judge(object, None), Verdict::Pending(_)));
    }

    #[rstest]
    #[case("Secret login not found", false)]
    #[case("\"token\" key is not present in \"login\" Secret\n\nFor more", false)]
    #[case("ConfigMap values must be immutable", false)]
    #[case("spec.git.secretRef must name a Secret with this auth", true)]
    #[case("Secret login has no key \"ssh\"", false)]
    fn a_stall_is_hopeless_unless_another_object_can_end_it(#[case] message: &str, #[case] is_hopeless: bool) {
        let stall = Verdict::Stalled { reason: "Validation".to_owned(), message: message.to_owned() };
        assert_eq!(stall.is_hopeless(), is_hopeless);
    }
}

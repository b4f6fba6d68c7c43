//! A sync's status: how it changes, and the one task that writes it.

use std::{sync::Arc, time::Duration};

use kubesync_api::{
    keys::FIELD_MANAGER,
    sync::{Condition, ConditionStatus, ErrorSummary, Stage, StageStatus, SyncError, SyncStatus},
};
use kubesync_objects::{Apply, Cluster, Object};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument as _;

use crate::source::origin::Origin;

/// These keep a status well below the size that the server stores.
const MAX_LIST_BYTES: usize = 300_000;
const MAX_MESSAGE_BYTES: usize = 3000;

/// The status of one sync. Changes reach the cluster in order, though several may share a request.
#[derive(Clone)]
pub struct Status {
    current: watch::Sender<SyncStatus>,
    _writer: Arc<AbortOnDropHandle<()>>,
}

impl Status {
    /// Starts from what the live sync says.
    pub fn of(cluster: &Cluster, sync: &Object) -> Self {
        let (current, changes) =
            watch::channel(serde_json::from_value(sync.json()["status"].clone()).unwrap_or_default());
        let writer = tokio::spawn(write(cluster.clone(), sync.clone(), changes).in_current_span());
        Self { current, _writer: Arc::new(AbortOnDropHandle::new(writer)) }
    }

    /// Changes it. What `change` sets again to the same value causes no write.
    pub fn update(&self, change: impl FnOnce(&mut SyncStatus)) {
        self.current.send_if_modified(|status| {
            let before = status.clone();
            change(status);
            *status != before
        });
    }
}

async fn write(cluster: Cluster, sync: Object, mut changes: watch::Receiver<SyncStatus>) {
    while changes.changed().await.is_ok() {
        let status = json!(*changes.borrow_and_update());
        match cluster.replace_status(&sync, &status, Apply::by(FIELD_MANAGER)).await {
            Err(error) if !error.is_not_found() => {
                tracing::warn!("{error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                changes.mark_changed();
            }
            _ => {}
        }
    }
}

/// The present, as a status writes it.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// A condition with no commit and no errors.
pub fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Condition {
    let status = if holds { ConditionStatus::True } else { ConditionStatus::False };
    Condition { kind: kind.into(), status, reason: reason.into(), message: message.into(), ..Condition::default() }
}

/// Adds or replaces a condition. Its times move only when it does.
pub fn set_condition(status: &mut SyncStatus, mut new: Condition) {
    let Some(old) = status.conditions.iter_mut().find(|old| old.kind == new.kind) else {
        status.conditions.push(Condition { last_update_time: Some(now()), last_transition_time: Some(now()), ..new });
        return;
    };
    new.last_update_time.clone_from(&old.last_update_time);
    new.last_transition_time.clone_from(&old.last_transition_time);
    if new.status != old.status {
        new.last_transition_time = Some(now());
    }
    if new != *old {
        *old = Condition { last_update_time: Some(now()), ..new };
    }
}

/// Counts errors, and those of them that are listed.
pub fn summary(total_count: usize, listed: usize) -> ErrorSummary {
    ErrorSummary { total_count, error_count_after_truncation: listed, truncated: listed < total_count }
}

/// As many of the errors as a status has room for.
pub fn listed(errors: &[SyncError]) -> Vec<SyncError> {
    let shortened = |error: &SyncError| {
        let mut error = error.clone();
        error.error_message.truncate(error.error_message.floor_char_boundary(MAX_MESSAGE_BYTES));
        error
    };
    let mut bytes = 0;
    let fits = |error: &SyncError| {
        let before = bytes;
        bytes += json!(error).to_string().len();
        before < MAX_LIST_BYTES
    };
    errors.iter().map(shortened).take_while(fits).collect()
}

/// One pass of a reconciler over one commit, which is empty if fetching failed.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub origin: &'a Origin,
    pub commit: &'a str,
}

impl Attempt<'_> {
    /// Records how a stage went.
    pub fn set_stage(self, status: &mut SyncStatus, stage: Stage, message: &str, errors: &[SyncError]) {
        let listed = listed(errors);
        let old = match stage {
            Stage::Source => &mut status.source,
            Stage::Rendering => &mut status.rendering,
            Stage::Sync => &mut status.sync,
        };
        let new = StageStatus {
            commit: self.commit.to_owned(),
            message: message.to_owned(),
            error_summary: Some(summary(errors.len(), listed.len())),
            errors: listed,
            last_update: old.last_update.clone(),
            ..self.origin.stage()
        };
        if new != *old {
            *old = StageStatus { last_update: Some(now()), ..new };
        }
    }

    /// Records that it is being applied.
    pub fn set_applying(self, status: &mut SyncStatus) {
        self.set_syncing(status, condition(Condition::SYNCING, true, "Sync", "Syncing"));
    }

    /// Records that it has ended in that stage, well or not.
    pub fn set_ended(self, status: &mut SyncStatus, stage: Stage) {
        let (reason, message) = match stage {
            Stage::Source => ("Source", "Source"),
            Stage::Rendering => ("Rendering", "Rendering failed"),
            Stage::Sync => ("Sync", "Sync Completed"),
        };
        let clean = self.set_syncing(status, condition(Condition::SYNCING, false, reason, message));
        if clean && stage == Stage::Sync {
            self.commit.clone_into(&mut status.last_synced_commit);
        }
    }

    /// Returns whether no stage has an error at this commit.
    fn set_syncing(self, status: &mut SyncStatus, mut syncing: Condition) -> bool {
        let (mut total, mut listed) = (0, 0);
        for stage in Stage::ALL {
            let reported = status.stage(stage);
            if reported.commit == self.commit && !reported.errors.is_empty() {
                total += reported.error_summary.unwrap_or_default().total_count;
                listed += reported.errors.len();
                syncing.error_source_refs.push(format!("status.{stage}.errors"));
            }
        }
        set_condition(
            status,
            Condition { commit: self.commit.to_owned(), error_summary: Some(summary(total, listed)), ..syncing },
        );
        // The first word from a new reconciler ends its rollout.
        set_condition(status, condition(Condition::RECONCILING, false, "", ""));
        total == 0
    }
}

#[cfg(test)]
mod tests {
    use kubesync_api::sync::OciStatus;

    use super::*;
    use crate::problem::Code;

    fn end(status: &mut SyncStatus, commit: &str, errors: &[SyncError]) {
        let attempt = Attempt { origin: &Origin::Oci(OciStatus { image: "i".into(), dir: ".".into() }), commit };
        attempt.set_stage(status, Stage::Sync, "", errors);
        attempt.set_ended(status, Stage::Sync);
    }

    #[test]
    fn the_last_synced_commit_advances_only_on_a_clean_attempt_and_is_never_withdrawn() {
        let (mut status, errors) = (SyncStatus::default(), [Code::Apply.error("no")]);
        end(&mut status, "a", &[]);
        end(&mut status, "a", &errors);
        end(&mut status, "b", &errors);
        assert_eq!([&status.last_synced_commit, &status.sync.commit], ["a", "b"]);
        assert_eq!(status.condition(Condition::SYNCING).unwrap().error_source_refs, ["status.sync.errors"]);
    }

    #[test]
    fn a_long_list_of_errors_is_cut_and_says_so() {
        let mut status = SyncStatus::default();
        end(&mut status, "a", &vec![Code::Apply.error("é".repeat(5000)); 1000]);
        let summary = ErrorSummary { total_count: 1000, error_count_after_truncation: 99, truncated: true };
        assert_eq!((status.sync.errors.len(), status.sync.error_summary), (99, Some(summary)));
        assert!(json!(status).to_string().len() < 400_000);
    }
}

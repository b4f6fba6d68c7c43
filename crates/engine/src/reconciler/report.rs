//! Tells the status, the metrics and the log how an attempt went, so that the three agree.

use std::sync::Arc;

use kubesync_api::sync::{Stage, StageStatus, SyncError, SyncKind};

use super::{Applier, account::Account};
use crate::{
    metrics::{self, Gauge},
    problem::Code,
    source::origin::Origin,
    status::{Attempt, Status},
};

pub struct Report {
    status: Status,
    origin: Origin,
    applier: Arc<Applier>,
    /// What the rendering stage says when it has no error.
    pub rendering: &'static str,
    source_errors: Vec<SyncError>,
    sync_errors: Vec<SyncError>,
    /// Whether the newest commit was refused, which leaves the sync stage at an earlier one.
    is_blocked: bool,
}

impl Report {
    pub fn new(status: Status, origin: Origin, applier: Arc<Applier>) -> Self {
        let rendering = StageStatus::RENDERING_SKIPPED;
        Self {
            status,
            origin,
            applier,
            rendering,
            source_errors: Vec::new(),
            sync_errors: Vec::new(),
            is_blocked: false,
        }
    }

    /// Nothing of the commit is applied.
    pub fn blocked(&mut self, commit: &str, stage: Stage, errors: &[SyncError]) {
        if self.source_errors != errors {
            log(stage, errors);
        }
        (self.source_errors, self.is_blocked) = (errors.to_vec(), true);
        let only_in = |wanted| if stage == wanted { errors } else { &[] };
        self.count(Stage::Source, only_in(Stage::Source));
        self.count(Stage::Rendering, only_in(Stage::Rendering));
        // A missing folder is a failed fetch, and those name no commit.
        let commit = if errors.iter().any(|error| Code::Fetch.matches(error)) { "" } else { commit };
        let attempt = Attempt { origin: &self.origin, commit };
        self.status.update(|status| {
            attempt.set_stage(status, Stage::Source, "", only_in(Stage::Source));
            if !commit.is_empty() {
                let message = if stage == Stage::Rendering { "Rendering failed" } else { self.rendering };
                attempt.set_stage(status, Stage::Rendering, message, only_in(Stage::Rendering));
            }
            attempt.set_ended(status, stage);
        });
    }

    /// The commit is about to be applied, apart from the objects that `unknown` is about.
    pub fn parsed(&mut self, commit: &str, unknown: &[SyncError], is_first_try: bool) {
        log(Stage::Source, unknown);
        let announce = is_first_try || self.is_blocked || self.source_errors != unknown;
        (self.source_errors, self.is_blocked) = (unknown.to_vec(), false);
        self.count(Stage::Source, unknown);
        self.count(Stage::Rendering, &[]);
        let attempt = Attempt { origin: &self.origin, commit };
        self.status.update(|status| {
            attempt.set_stage(status, Stage::Source, "", unknown);
            attempt.set_stage(status, Stage::Rendering, self.rendering, &[]);
            if announce {
                attempt.set_applying(status);
            }
        });
    }

    /// The attempt has ended. Returns whether no stage has an error.
    pub fn applied(&mut self, commit: &str, errors: Vec<SyncError>) -> bool {
        log(Stage::Sync, &errors);
        let succeeded = errors.is_empty() && self.source_errors.is_empty();
        if succeeded {
            tracing::info!("synced commit {commit}");
        }
        let labels = [("commit", commit), metrics::status(succeeded)];
        self.applier.account.metrics.set(Gauge::LastSync, &labels, jiff::Timestamp::now().as_second());
        self.sync_errors = errors;
        self.write_sync_stage(commit);
        succeeded
    }

    /// Drift could not be repaired. The error stands until the next attempt ends.
    pub fn repair_failed(&mut self, commit: &str, error: SyncError) {
        if !self.sync_errors.contains(&error) {
            log(Stage::Sync, std::slice::from_ref(&error));
            self.sync_errors.push(error);
            self.write_sync_stage(commit);
        }
    }

    /// Whether another sync manages one of the objects.
    pub fn has_conflict(&self) -> bool {
        self.sync_errors.iter().any(|error| Code::ManagementConflict.matches(error))
    }

    fn write_sync_stage(&self, commit: &str) {
        self.count(Stage::Sync, &self.sync_errors);
        let attempt = Attempt { origin: &self.origin, commit };
        self.status.update(|status| {
            attempt.set_stage(status, Stage::Sync, "", &self.sync_errors);
            if status.source.commit == commit {
                attempt.set_ended(status, Stage::Sync);
            }
        });
    }

    fn count(&self, stage: Stage, errors: &[SyncError]) {
        let (Account { sync, metrics, .. }, component) = (&self.applier.account, stage.to_string());
        for class in ["1xxx", "2xxx", "9xxx"] {
            let count = errors.iter().filter(|error| error.code.starts_with(&class[..1])).count();
            metrics.set(Gauge::ReconcilerErrors, &[("component", &component), ("errorclass", class)], count);
        }
        let reconciler = if sync.kind == SyncKind::RootSync { "root-sync" } else { "repo-sync" };
        let labels = [("component", &*component), ("name", &sync.reconciler()), ("reconciler", reconciler)];
        metrics.set(Gauge::PipelineError, &labels, !errors.is_empty());
    }
}

fn log(stage: Stage, errors: &[SyncError]) {
    for error in errors {
        tracing::warn!("{stage}: {error}");
    }
}

//! Syncs a config repository onto an empty cluster, and tells what that did.

use std::time::Duration;

use kubesync_api::{
    duration::GoDuration,
    sync::{self, Condition, SyncError, SyncId, SyncObject, Verdict},
};
use kubesync_infra::git::{DEFAULT_BRANCH, WorkTree};
use kubesync_objects::{Deadline, Object, ObjectId};
use kubesync_scenario::RepoName;
use serde_json::json;

use crate::{
    error::{Result, StepError},
    scene::Scene,
    snapshot::{Changes, Snapshot},
    steps::apply::apply_all,
    system::engine::syncs,
    testbed::Testbed,
};

/// How long errors that a retry could mend are given to go away.
const HEALING_TIME: Duration = Duration::from_secs(2);

/// What to verify.
pub struct Verification {
    /// The folder to sync.
    pub tree: WorkTree,
    /// The commit to sync first, if it is to be an upgrade.
    pub from: Option<String>,
    /// CRDs to install beforehand.
    pub crds: Vec<Object>,
    /// The RootSync to make.
    pub sync: SyncId,
    /// How long each sync may take.
    pub timeout: Duration,
    /// How long an object that others depend on is waited for.
    pub reconcile_timeout: Duration,
}

/// What a verification found.
pub struct Findings {
    /// The errors of the commit that the upgrade started from.
    pub earlier_errors: Vec<(sync::Stage, SyncError)>,
    /// The files that start with a byte-order mark.
    pub marked_files: Vec<String>,
    /// What the working tree did to the cluster. `removed` is what was pruned.
    pub changes: Changes,
    /// What left the source and stays on the cluster.
    pub released: Vec<ObjectId>,
    /// The working tree's errors.
    pub errors: Vec<(sync::Stage, SyncError)>,
}

/// Verifies on a testbed that is thrown away afterwards. An error means that there is no verdict.
pub async fn verify(testbed: &Testbed, what: &Verification) -> anyhow::Result<Findings> {
    let verified = async { Box::pin(sync_twice(&mut testbed.new_scene().await?, testbed, what)).await };
    verified.await.map_err(|error| anyhow::anyhow!("{}", error.failure()))
}

async fn sync_twice(scene: &mut Scene, testbed: &Testbed, what: &Verification) -> Result<Findings> {
    let administrator = scene.cluster.clone();
    apply_all(scene, &administrator, what.crds.clone()).await?;
    let repository = scene.repos.open(&RepoName::default()).await?;
    let push = async |revision| what.tree.push(revision, &repository, DEFAULT_BRANCH).await.map_err(StepError::broken);
    let mut commit = push(what.from.as_deref()).await?;
    let overrides = json!({ "reconcileTimeout": GoDuration::from(what.reconcile_timeout).to_string() });
    syncs::create_root_sync(
        scene,
        testbed.subjects.engine()?.host(),
        &what.sync,
        json!({ "git": { "dir": what.tree.dir() }, "override": overrides }),
    )
    .await?;

    let (mut earlier_errors, mut before) = (Vec::new(), Vec::new());
    if what.from.is_some() {
        earlier_errors = settled(scene, what, &commit).await?;
        before = syncs::members(scene, &what.sync).await?;
        commit = push(None).await?;
    }
    let errors = settled(scene, what, &commit).await?;
    let after: Snapshot = syncs::members(scene, &what.sync).await?.into_iter().collect();
    let before: Snapshot = before.into_iter().collect();
    let mut changes = before.changes_to(&after);

    let left: Vec<_> = changes.removed.iter().filter_map(|id| before.get(id)).map(Object::reference).collect();
    let staying: Snapshot = scene.read_all(left.iter().collect()).await?.into_iter().collect();
    let released = changes.removed.extract_if(.., |id| staying.get(id).is_some()).collect();
    let marked_files = what.tree.marked_files(&repository, &commit).await;
    Ok(Findings { earlier_errors, marked_files, changes, released, errors })
}

/// Waits until an attempt at the commit has ended, and gives the errors that last.
async fn settled(scene: &mut Scene, what: &Verification, commit: &str) -> Result<Vec<(sync::Stage, SyncError)>> {
    scene.allow(what.timeout);
    let ended = |live: Option<&Object>| {
        let sync: SyncObject = live.ok_or("the RootSync is gone")?.parse().map_err(|error| error.to_string())?;
        let is_at_work = sync.status.condition(Condition::SYNCING).is_some_and(Condition::holds);
        match sync.verdict(Some(commit)) {
            Verdict::Synced { .. } => Ok(Vec::new()),
            Verdict::Failed(errors) if !is_at_work => Ok(errors),
            verdict => Err(format!("the sync has not ended: {verdict}")),
        }
    };
    let target = (&what.sync).into();
    let errors = scene.cluster.wait(&target, ended).await?;
    // A failed fetch names no commit, so it may still be about the one before.
    let may_heal = |(stage, error): &(sync::Stage, SyncError)| {
        *stage == sync::Stage::Sync || ["1021", "2002", "2004"].contains(&error.code.as_str())
    };
    if errors.iter().any(may_heal) {
        let changed =
            |live: Option<&Object>| ended(live).and_then(|now| if now == errors { Err(String::new()) } else { Ok(()) });
        scene.cluster.within(Deadline::after(HEALING_TIME)).wait(&target, changed).await.ok();
        return Ok(scene.cluster.wait(&target, ended).await?);
    }
    Ok(errors)
}

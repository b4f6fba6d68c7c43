//! A scenario's RootSyncs and RepoSyncs.

use std::collections::BTreeSet;

use kubesync_api::{
    keys::{DELETION_POLICY, MANAGER},
    resource_group::{self, ResourceGroupSpec},
    sync::{self, SourceType, Stage, SyncId, SyncKind, SyncObject, Verdict},
};
use kubesync_objects::{Apply, Error, Object, ObjectRef, Selector, Unmet, apply::delete};
use kubesync_scenario::{RepoName, placeholder::RepoField};
use serde_json::{Value, json};

use crate::{
    error::{Result, StepError},
    host::Host,
    published::Published,
    repos::Repos,
    scene::Scene,
    system::WantedVerdict,
};

const WRITE: Apply<'_> = Apply::by("kubesync-harness");

/// Makes a RootSync that follows the first repository, with `spec` added. It never takes over one that exists.
pub async fn create_root_sync(scene: &mut Scene, host: &dyn Host, id: &SyncId, mut spec: Value) -> Result<()> {
    let period = if host.is_local() { "100ms" } else { "1s" };
    let url = scene.repos.field(&RepoName::default(), RepoField::Url).map_err(StepError::failed)?;
    spec["sourceFormat"] = "unstructured".into();
    for (field, value) in [("repo", &*url), ("branch", "main"), ("auth", "none"), ("period", period)] {
        spec["git"][field] = value.into();
    }
    let mut sync = Object::new(&id.into());
    sync.json_mut()["spec"] = spec;
    scene.guard(&sync).await?;
    create(scene, sync).await?;
    scene.history.follow(&scene.cluster, sync::API_VERSION, SyncKind::RootSync.as_str());
    Ok(())
}

/// Makes a sync that must not exist.
pub async fn create(scene: &mut Scene, sync: Object) -> Result<()> {
    let id = sync.id();
    let stored = match scene.cluster.once().apply_new(sync, WRITE).await {
        Err(error) if error.is_stale() => return Err(StepError::failed(format_args!("{id} already exists"))),
        stored => stored?,
    };
    scene.created.named.insert(stored.reference());
    Ok(())
}

/// The commit, digest or version that the sync should be at, if its source is one of the scenario's.
pub fn head(scene: &Scene, sync: &SyncObject) -> Option<String> {
    head_in(&scene.repos, &scene.published, sync)
}

fn head_in(repos: &Repos, published: &Published, sync: &SyncObject) -> Option<String> {
    match sync.spec.source_type {
        SourceType::Git => repos.head(sync.spec.git.as_ref()?).map(str::to_owned),
        SourceType::Oci | SourceType::Helm => published.head(&sync.spec),
    }
}

/// A chart that is pinned is not pulled again, and so is not missed.
fn has_lost_its_source(repos: &Repos, published: &Published, SyncObject { spec, .. }: &SyncObject) -> bool {
    match spec.source_type {
        SourceType::Git => spec.git.as_ref().is_some_and(|git| repos.has_lost(git)),
        SourceType::Oci => published.is_source_of(spec) && published.head(spec).is_none(),
        SourceType::Helm => false,
    }
}

/// The syncs that the scenario made, directly or through a repository or Terraform.
pub async fn of_scene(scene: &Scene) -> Result<Vec<(Object, SyncObject)>, Error> {
    let mut own = Vec::new();
    for kind in SyncKind::ALL {
        let kind = scene.cluster.kind(sync::API_VERSION, kind.as_str()).await?;
        for live in scene.cluster.list(&kind, &Selector::default()).await? {
            let Ok(sync) = live.parse::<SyncObject>() else { continue };
            if scene.created.covers(&live)
                || scene.published.is_source_of(&sync.spec)
                || sync.spec.git.as_ref().is_some_and(|git| scene.repos.named_by(git).is_some())
            {
                own.push((live, sync));
            }
        }
    }
    Ok(own)
}

/// The live objects in the sync's inventory.
pub async fn members(scene: &Scene, id: &SyncId) -> Result<Vec<Object>, Error> {
    let target = ObjectRef::new(resource_group::API_VERSION, resource_group::KIND, Some(&id.namespace), &id.name);
    let group = scene.cluster.get(&target).await?;
    let spec = group.and_then(|group| serde_json::from_value(group.json()["spec"].clone()).ok());
    let ResourceGroupSpec { resources, .. } = spec.unwrap_or_default();
    let kinds: BTreeSet<_> = resources.iter().map(|member| (&member.group, &member.kind)).collect();
    let mut targets = Vec::new();
    for (group, kind) in kinds {
        let Some(served) = scene.cluster.served_in_group(group, kind).await? else { continue };
        let members = resources.iter().filter(|member| (&member.group, &member.kind) == (group, kind));
        targets.extend(members.map(|it| ObjectRef::new(&served.api_version, kind, Some(&it.namespace), &it.name)));
    }
    scene.read_all(targets.iter().collect()).await
}

pub async fn await_verdict(scene: &Scene, wanted: WantedVerdict<'_>) -> Result<Object> {
    let (Scene { repos, published, .. }, WantedVerdict { sync: id, words, accept }) = (scene, wanted);
    let is_stuck = lacks_a_secret_for_good(scene, id).await?;
    let check = |live: Option<&Object>| {
        let live = live.ok_or_else(|| Unmet::NotYet(format!("wanted {words}, found no such sync")))?;
        let sync: SyncObject =
            live.parse().map_err(|error| Unmet::NotYet(format!("the sync cannot be read: {error}")))?;
        let head = head_in(repos, published, &sync);
        let verdict = sync.verdict(head.as_deref());
        let found = format!("wanted {words}, found: {verdict}");
        if matches!(verdict, Verdict::Synced { .. }) && has_lost_its_source(repos, published, &sync) {
            return Err(Unmet::NotYet(format!("{found}, from before its source was deleted")));
        }
        // Another sync that declares this one may be about to change it.
        let is_final = live.annotation(MANAGER).is_none()
            && (verdict.is_hopeless()
                || (is_stuck && matches!(verdict, Verdict::Stalled { .. }))
                || (head.is_some() && is_about_the_files(&verdict)));
        match accept(&verdict) {
            true => Ok(live.clone()),
            false if is_final => Err(Unmet::Never(found)),
            false => Err(Unmet::NotYet(found)),
        }
    };
    Ok(scene.cluster.wait_or_fail(&id.into(), check).await?)
}

/// Whether a sync names a Secret that does not exist, while nothing is at work that could make it.
async fn lacks_a_secret_for_good(scene: &Scene, id: &SyncId) -> Result<bool> {
    if !scene.site.is_disposable || scene.created.may_be_more {
        return Ok(false);
    }
    let sync = scene.cluster.get(&id.into()).await?.and_then(|live| live.parse::<SyncObject>().ok());
    let Some(name) = sync.as_ref().and_then(|sync| sync.spec.git.as_ref()?.access.secret()) else { return Ok(false) };
    // Another sync that has come to rest has delivered all that it will, so they are looked at first.
    let is_at_rest = |sync: &SyncObject| matches!(sync.verdict(head(scene, sync).as_deref()), Verdict::Synced { .. });
    Ok(of_scene(scene).await?.iter().all(|(_, other)| other.id() == *id || is_at_rest(other))
        && scene.cluster.get(&ObjectRef::new("v1", "Secret", Some(&id.namespace), name)).await?.is_none())
}

/// Whether the errors follow from the commit's files alone, so that only another commit can mend them.
fn is_about_the_files(verdict: &Verdict) -> bool {
    const UNREADABLE: [&str; 2] = ["2001", "2010"];
    const DEPEND_ON_THE_CLUSTER: [&str; 7] = ["1021", "1052", "1053", "1058", "1060", "1064", "1069"];
    let is_lasting = |(stage, error): &(Stage, sync::SyncError)| {
        let code = error.code.as_str();
        *stage == Stage::Source
            && (UNREADABLE.contains(&code) || code.starts_with("10") && !DEPEND_ON_THE_CLUSTER.contains(&code))
    };
    matches!(verdict, Verdict::Failed(errors) if errors.iter().all(is_lasting))
}

/// A sync that another declares would be put back, so it goes after that one. Their objects stay.
pub async fn remove_all(scene: &Scene) -> Result<(), Error> {
    loop {
        let syncs = of_scene(scene).await?;
        let is_declared = |live: &Object| {
            let manager = live.annotation(MANAGER);
            syncs.iter().any(|(_, other)| manager == Some(&other.id().manager()))
        };
        let Some((live, _)) = syncs.iter().min_by_key(|(live, _)| is_declared(live)) else { return Ok(()) };
        let orphan = json!({ "metadata": { "annotations": { DELETION_POLICY: "Orphan" } } });
        match scene.cluster.merge(&live.reference(), "", &orphan, WRITE).await {
            Err(error) if error.is_not_found() => continue,
            patched => drop(patched?),
        }
        delete(&scene.cluster, live).await?;
        scene.cluster.await_gone(live).await?;
    }
}

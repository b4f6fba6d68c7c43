//! The amount `declared`.

use std::sync::Arc;

use kubesync_api::{
    keys::{self, MANAGER},
    sync::{NamespaceStrategy, SyncError, SyncObject},
};
use kubesync_engine::{
    SourceSpec,
    passes::{self, Fault, Files, Selection, Target},
    served_scopes,
};
use kubesync_objects::{ObjectRef, Selector};
use kubesync_scenario::placeholder::RepoField;
use kubesync_source::{Access, kustomize::Kustomize};

use super::syncs;
use crate::{
    error::{Result, StepError},
    scene::Scene,
};

fn unknowable(why: impl std::fmt::Display) -> StepError {
    StepError::failed(format_args!("`declared` cannot be worked out, as {why}; write the number"))
}

/// Counts what the sync's head commit, image or chart declares, from the files and without asking the engine that is under test.
pub async fn count(scene: &Scene, sync: &SyncObject) -> Result<u32> {
    let refused = |faults: Vec<Fault>| {
        let errors: Vec<_> = faults.into_iter().map(|fault| SyncError::from(fault).to_string()).collect();
        unknowable(format_args!("the commit is refused: {}", errors.join("; ")))
    };
    let cluster = &scene.cluster;
    let settings = ObjectRef::new("v1", "ConfigMap", Some(keys::SYSTEM_NAMESPACE), keys::MANAGER_SETTINGS);
    let settings = cluster.get(&settings).await?;
    let name = settings.as_ref().and_then(|it| it.json()["data"][keys::CLUSTER_NAME_SETTING].as_str());
    let target = Target::of(sync.id(), &sync.spec, name.unwrap_or_default());

    let files = files(scene, sync, &target).await?.map_err(refused)?;
    let selection = passes::read(&files).and_then(|all| Selection::new(all, &target, &[])).map_err(refused)?;
    let served = served_scopes(cluster, &selection.manifests).await?;
    let namespaces = cluster.list(&cluster.kind("v1", "Namespace").await?, &Selector::default()).await?;
    let plan = selection.plan(&served, &namespaces).map_err(refused)?;

    let mut implicit = plan.implicit_namespaces();
    let strategy = sync.spec.overrides.as_ref().and_then(|overrides| overrides.namespace_strategy);
    implicit.retain(|wanted| {
        let live = namespaces.iter().find(|live| live.name() == wanted.name());
        strategy != Some(NamespaceStrategy::Explicit)
            && live.is_none_or(|live| live.annotation(MANAGER) == Some(&sync.id().manager()))
    });
    u32::try_from(plan.declared() + implicit.len()).map_err(StepError::broken)
}

async fn files(scene: &Scene, sync: &SyncObject, target: &Target) -> Result<Result<Files, Vec<Fault>>> {
    let source = pinned(scene, sync).ok_or_else(|| unknowable("the sync follows nothing that the scenario made"))?;
    let mut inputs = Vec::new();
    for (kind, name) in source.inputs().into_iter().filter(|(kind, _)| *kind == "ConfigMap") {
        inputs.extend(scene.cluster.get(&ObjectRef::new("v1", kind, Some(&sync.metadata.namespace), name)).await?);
    }
    let has_shell = sync.spec.overrides.as_ref().and_then(|it| it.enable_shell_in_rendering) == Some(true);
    let kustomize = Kustomize::new(Arc::new(scene.site.tools.clone()), false);
    let kustomize = Kustomize { allows_remote_bases: has_shell, ..kustomize };
    let values = source.values(&inputs).map_err(unknowable)?;
    let mut opened = source.open(scene.folder(), &kustomize.tools, values).map_err(StepError::broken)?;
    let fetched = opened.fetch(&Access::default()).await.map_err(unknowable)?;
    let (dir, output) = (source.dir(), scene.folder().join("declared"));
    let rendered = kustomize.build(&fetched, dir.as_ref(), &output).await.map_err(unknowable)?;
    Ok(Files::load(&rendered.unwrap_or(fetched).folder, &dir, target.format))
}

/// The sync's source at its head, and at an address that is open to all.
fn pinned(scene: &Scene, sync: &SyncObject) -> Option<SourceSpec> {
    let (mut source, head) = (SourceSpec::of(sync).ok()?, syncs::head(scene, sync)?);
    match &mut source {
        SourceSpec::Git(git) => {
            git.repo = scene.repos.field(scene.repos.named_by(git)?, RepoField::HttpUrl).ok()?;
            git.revision = Some(head);
        }
        SourceSpec::Oci(oci) => oci.image = scene.published.open_address(&sync.spec)?,
        SourceSpec::Helm(helm) => (helm.repo, helm.version) = (scene.published.open_address(&sync.spec)?, Some(head)),
    }
    Some(source)
}

//! Gets the files of a sync's source, whichever kind it is.

use std::{io, path::Path, sync::Arc, time::Duration};

use kubesync_api::{
    keys::FIELD_MANAGER,
    sync::{Git, GitAuth, Helm, Oci, RegistryAuth, SourceType, SyncError, SyncKind, SyncObject},
};
use kubesync_objects::{Apply, Cluster, ObjectRef};
use kubesync_source::{
    Access, Snapshot, Source, Toolbox,
    git::Checkout,
    helm::{Chart, Release, RemoteChart, Settings},
    kustomize::{self, Kustomize},
    oci::Image,
};
use serde_json::json;
use tempfile::TempDir;

use super::{origin::Origin, relocate::Relocated};
use crate::{Shared, problem::Code};

/// Says what is about to be synced, so that an admission rule can refuse it.
const IMAGE_TO_SYNC: &str = "configsync.gke.io/image-to-sync";
/// A shorter period would only burn processor time.
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);

/// The source that a sync's `sourceType` picks.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Spec {
    Git(Git),
    Oci(Oci),
    Helm(Helm),
}

impl Spec {
    /// The source of a valid sync, or why this engine cannot follow it.
    pub fn of(sync: &SyncObject) -> Result<Self, String> {
        let is_known = |auth| matches!(auth, RegistryAuth::None | RegistryAuth::Token);
        let spec = sync.spec.clone();
        let source = match spec.source_type {
            SourceType::Git => (spec.git)
                .filter(|git| matches!(git.auth, GitAuth::None | GitAuth::Token | GitAuth::Ssh | GitAuth::CookieFile))
                .map(Self::Git),
            SourceType::Oci => spec.oci.filter(|oci| is_known(oci.auth)).map(Self::Oci),
            SourceType::Helm => spec.helm.filter(|helm| is_known(helm.auth)).map(|mut helm| {
                if sync.kind == SyncKind::RepoSync {
                    (helm.namespace, helm.deploy_namespace) = (Some(sync.metadata.namespace.clone()), None);
                }
                Self::Helm(helm)
            }),
        };
        let advice = "use none or token, or for git ssh or cookiefile";
        source.ok_or_else(|| format!("the built-in engine does not support auth through Google or GitHub: {advice}"))
    }

    /// The time between fetches.
    pub fn period(&self) -> Duration {
        let period = match self {
            Self::Git(git) => git.period(),
            Self::Oci(oci) => oci.period(),
            Self::Helm(helm) => helm.period(),
        };
        period.max(SHORTEST_PERIOD)
    }

    /// Makes a place for its files in `work_dir`. `values` are the texts of a chart's values files.
    pub fn open(&self, work_dir: &Path, tools: &Arc<dyn Toolbox>, values: Vec<Vec<u8>>) -> io::Result<Box<dyn Source>> {
        let set = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
        Ok(match self {
            Self::Git(git) => {
                let git = git.status();
                let reference = if git.revision == "HEAD" { git.branch } else { git.revision };
                Box::new(Checkout::new(work_dir, &git.repo, &reference)?)
            }
            Self::Oci(oci) => Box::new(Image::new(work_dir, &oci.image)?),
            Self::Helm(helm) => {
                let chart = RemoteChart {
                    repository: helm.repo.clone(),
                    name: helm.chart.clone(),
                    version: set(&helm.version),
                };
                let settings = Settings {
                    name: set(&helm.release_name),
                    namespace: set(&helm.namespace),
                    values: values.into_iter().chain(helm.values.iter().map(|it| it.to_string().into())).collect(),
                    includes_crds: helm.include_crds == Some(true),
                    ..Settings::default()
                };
                let release = Release::new(work_dir, Arc::clone(tools), Chart::Remote(chart), settings)?;
                match set(&helm.deploy_namespace) {
                    Some(namespace) => Box::new(Relocated::new(release, namespace)),
                    None => Box::new(release),
                }
            }
        })
    }

    /// The folder to sync, within what is fetched.
    pub fn dir(&self) -> String {
        self.origin().dir().to_owned()
    }

    fn origin(&self) -> Origin {
        match self {
            Self::Git(git) => Origin::Git(git.status()),
            Self::Oci(oci) => Origin::Oci(oci.status()),
            Self::Helm(helm) => Origin::Helm(helm.status()),
        }
    }
}

/// Fetches and renders one sync's source.
pub struct Fetcher {
    pub origin: Origin,
    pub period: Duration,
    source: Box<dyn Source>,
    kustomize: Kustomize,
    rendered: TempDir,
    cluster: Cluster,
    sync: ObjectRef,
    /// The sync's `image-to-sync`.
    announced: Option<String>,
}

impl Fetcher {
    pub(crate) fn new(shared: &Shared, sync: &SyncObject, spec: &Spec, values: Vec<Vec<u8>>) -> io::Result<Self> {
        let (work_dir, kustomize) = (&shared.options.work_dir, shared.options.kustomize.clone());
        let has_shell = sync.spec.overrides.as_ref().and_then(|it| it.enable_shell_in_rendering) == Some(true);
        Ok(Self {
            origin: spec.origin(),
            period: spec.period(),
            source: spec.open(work_dir, &kustomize.tools, values)?,
            kustomize: Kustomize { allows_remote_bases: has_shell, ..kustomize },
            rendered: TempDir::with_prefix_in("rendered-", work_dir)?,
            cluster: shared.cluster.once(),
            sync: (&sync.id()).into(),
            announced: sync.metadata.annotations.get(IMAGE_TO_SYNC).cloned(),
        })
    }

    /// What the source holds now. An error comes with the revision that it is about, which is empty if there is none.
    pub async fn fetch(&mut self, access: &Access) -> Result<Snapshot, (String, SyncError)> {
        let fetched = self.source.fetch(access).await.map_err(|error| (String::new(), Code::Fetch.error(error)))?;
        let image = self.origin.image(&fetched.revision);
        if image != self.announced {
            let patch = json!({ "metadata": { "annotations": { IMAGE_TO_SYNC: image } } });
            if let Err(error) = self.cluster.merge(&self.sync, "", &patch, Apply::by(FIELD_MANAGER)).await {
                let error = Code::ApiServer.error(format_args!("cannot set the annotation {IMAGE_TO_SYNC}: {error}"));
                return Err((fetched.revision, error));
            }
            self.announced = image;
        }
        Ok(fetched)
    }

    /// Kustomize's output, if the folder to sync has a kustomization.
    pub async fn render(&self, fetched: &Snapshot) -> Result<Option<Snapshot>, SyncError> {
        let built = self.kustomize.build(fetched, self.origin.dir().as_ref(), self.rendered.path()).await;
        built.map_err(|error| rendering_error(&error))
    }
}

/// A failed build, as a status reports it.
pub fn rendering_error(error: &kustomize::Error) -> SyncError {
    match error.file() {
        Some(file) => Code::Rendering.in_file(&file.to_string_lossy(), error),
        None => Code::RenderingInternal.error(error),
    }
}

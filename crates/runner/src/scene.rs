//! What the steps of one scenario share.

use std::{collections::BTreeSet, net::IpAddr, path::Path, rc::Rc, time::Duration};

use kubesync_api::{resource_group, source::is_kustomization, sync};
use kubesync_infra::{engine::note_served_ports, git::Change};
use kubesync_objects::{Cluster, Object, ObjectRef, Selector, concurrently, yaml};
use kubesync_scenario::{
    RepoName,
    placeholder::{self, GitField, Placeholder, RegistryField, Vars},
};
use serde_json::Value;

use crate::{
    created::{Created, namespace},
    error::{Result, StepError},
    gates::Gates,
    history::History,
    outcome::{Lane, Outcome},
    published::Published,
    repos::{Repos, objects_in},
    secrets::Secrets,
    site::Site,
    timeline::Timeline,
};

/// How long what precedes the first step may take.
const PREPARATION_LIMIT: Duration = Duration::from_mins(2);

pub struct Scene {
    pub site: Rc<Site>,
    /// The cluster, with the deadline of the current step.
    pub cluster: Cluster,
    pub timeline: Timeline,
    pub repos: Repos,
    pub published: Published,
    pub created: Created,
    pub history: History,
    pub gates: Gates,
    pub secrets: Secrets,
    /// The variables that steps have saved.
    pub saved: Vars,
    pub warnings: Vec<String>,
    /// What an action keeps from one of its steps to the next, by its type.
    pub memory: http::Extensions,
    folder: tempfile::TempDir,
}

impl Scene {
    /// An empty scene, which has not changed the cluster yet. Its repositories are served at `git_address`.
    pub async fn new(site: &Rc<Site>, git_address: IpAddr, reads_files: bool) -> Result<Self> {
        let folder = tempfile::TempDir::with_prefix_in("scenario-", site.entry.folder()).map_err(StepError::broken)?;
        let (cluster, timeline, secrets) = (site.within(PREPARATION_LIMIT), Timeline::start(), Secrets::default());
        let repos = Repos::new(&folder.path().join("git"), git_address, reads_files).await?;
        let published = Published::new(git_address).await?;
        secrets.add(&repos.server_field(GitField::Token));
        secrets.add(&repos.server_field(GitField::SshKey));
        secrets.add(&published.field(RegistryField::Password));
        note_served_ports(site.entry.folder(), &[repos.ports(), published.ports()].concat())
            .map_err(StepError::broken)?;
        Ok(Self {
            site: Rc::clone(site),
            created: Created::begin(&cluster, site.is_disposable).await.map_err(StepError::into_broken)?,
            history: History::new(timeline.clone()),
            cluster,
            timeline,
            repos,
            published,
            gates: Gates::default(),
            secrets,
            saved: Vars::new(),
            warnings: Vec::new(),
            memory: http::Extensions::new(),
            folder,
        })
    }

    /// A scratch folder, which goes with the scene.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Takes the scene's secrets out of its outcome, and notes them for the cluster's logs.
    pub fn redact(&self, outcome: &mut Outcome) {
        self.secrets.redact(outcome);
        self.site.secrets.add_all(&self.secrets);
    }

    /// Starts a new deadline.
    pub fn allow(&mut self, limit: Duration) {
        self.cluster = self.site.within(limit);
    }

    /// The value of a placeholder, for a step that has these variables of its own.
    pub fn value_of(&self, placeholder: &Placeholder, own: &Vars) -> Result<Value, String> {
        match placeholder {
            Placeholder::Repo(name, field) => self.repos.field(name, *field).map(Value::from),
            Placeholder::Git(field) => Ok(self.repos.server_field(*field).into()),
            Placeholder::Registry(field) => Ok(self.published.field(*field).into()),
            Placeholder::Var(name) => match own.get(name).cloned() {
                // It is written in a file, and may be another placeholder. A saved value is data, and stays as it is.
                Some(mut value) => {
                    placeholder::fill_json(&mut value, &mut |inner| self.value_of(inner, &Vars::new()).map(Some))
                        .map(|()| value)
                }
                None => {
                    self.saved.get(name).cloned().ok_or_else(|| format!("the step that saves `{name}` has not held"))
                }
            },
        }
    }

    /// Commits a change, and gives the commit's ID.
    pub async fn commit(&mut self, repo: &RepoName, branch: &str, change: &Change) -> Result<String> {
        self.before_publishing(change).await?;
        let id = self.repos.commit(repo, branch, change).await?;
        self.timeline.note(Lane::Commit, format!("{id:.7} on {branch} of {repo}"));
        Ok(id)
    }

    /// Takes note of what is about to go into a commit or an image.
    pub async fn before_publishing(&mut self, change: &Change) -> Result<()> {
        for (_, content) in change.write.iter().filter(|(path, _)| is_kustomization(path.as_str())) {
            if !self.site.is_disposable {
                let advice = "add `requires: [own-cluster]`";
                return Err(StepError::failed(format_args!(
                    "a kustomization needs a cluster that the run makes; {advice}"
                )));
            }
            for document in yaml::documents(&String::from_utf8_lossy(content)).unwrap_or_default() {
                self.secrets.add_from_kustomization(&document.content);
            }
        }
        self.before_writing(&objects_in(change).iter().collect::<Vec<_>>()).await
    }

    /// Takes note of objects that are about to be written or committed, and of the Namespaces that they are in.
    pub async fn before_writing(&mut self, objects: &[&Object]) -> Result<()> {
        for object in objects {
            self.secrets.add_from(object);
            self.guard(object).await?;
        }
        let written: BTreeSet<_> = objects.iter().map(|object| object.reference()).collect();
        let namespaces: BTreeSet<_> = objects.iter().filter_map(|object| object.namespace()).map(namespace).collect();
        let unseen: Vec<_> =
            written.union(&namespaces).filter(|it| !self.created.named.contains(it)).cloned().collect();
        let found = concurrently(unseen.iter().map(|target| self.cluster.get(target)).collect()).await;
        for (target, live) in unseen.into_iter().zip(found) {
            self.history.follow(&self.cluster, &target.api_version, &target.kind);
            match live {
                Ok(None) => drop(self.created.named.insert(target)),
                Ok(Some(live)) if written.contains(&target) => self.created.permit(&live)?,
                // A scenario may commit a name that no object can have.
                Err(error) if error.code() != Some(400) => return Err(error.into()),
                _ => {}
            }
        }
        let defined = objects.iter().filter_map(|object| object.defined_kind());
        self.created.defined_kinds.extend(defined.map(|(group, kind)| (group.to_owned(), kind.to_owned())));
        Ok(())
    }

    /// On an existing cluster, refuses an object through which an engine could reach what was there before.
    pub async fn guard(&mut self, object: &Object) -> Result<()> {
        let (api_version, kind, namespace) = match object.namespace() {
            _ if self.site.is_disposable => return Ok(()),
            // A new sync would prune all that an earlier one of its name left in the inventory.
            namespace if object.group() == sync::GROUP => {
                (resource_group::API_VERSION, resource_group::KIND, namespace)
            }
            // A RepoSync would put it into its own namespace.
            None => (object.api_version(), object.kind(), None),
            Some(_) => return Ok(()),
        };
        let Some(kind) = self.cluster.served(api_version, kind).await? else { return Ok(()) };
        let selector = Selector {
            namespace: namespace.map(str::to_owned),
            name: Some(object.name().to_owned()),
            ..Selector::default()
        };
        self.cluster.list_metadata(&kind, &selector).await?.iter().try_for_each(|live| self.created.permit(live))
    }

    /// Those of the objects that exist.
    pub async fn read_all(&self, targets: Vec<&ObjectRef>) -> Result<Vec<Object>, kubesync_objects::Error> {
        let found = concurrently(targets.into_iter().map(|target| self.cluster.get(target)).collect()).await;
        found.into_iter().filter_map(Result::transpose).collect()
    }
}

//! `kubesync_git_repository`.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use kubesync_infra::git::{self, Change, DEFAULT_BRANCH, Repository};
use kubesync_infra::{cluster::address_for_pods, ledger::Entry, tools};
use kubesync_objects::Connection;
use kubesync_plugin::{Attr, Block, Diagnostic, Resource, Result, Step};

use super::{Kept, failed, ledger};
use crate::timeouts::{Phase, deadline};
use crate::{Call, Kubesync};

const FOLDER: &str = "repository.git";
const CANNOT_SERVE: &str = "Cannot serve the repository";
const CANNOT_COMMIT: &str = "Cannot write to the repository";

/// A git repository for tests, on the machine that runs Terraform. Its branch `main` holds exactly `files`.
///
/// By default only an engine on the same machine can read it, as the built-in one does; `kubeconfig` lets pods read it
/// too. What someone else pushes to `main` is drift, and the next apply commits over it.
#[derive(Block)]
pub struct GitRepository {
    /// Each file's content, by its path. A change is a new commit.
    #[tf(required)]
    files: Attr<BTreeMap<String, Attr<String>>>,
    /// The text of a kubeconfig, for a cluster whose pods are to read it. The `kubesync` program then serves it over
    /// HTTP, read-only and with no login, at the address by which this machine reaches that cluster's nodes.
    #[tf(sensitive, replace)]
    kubeconfig: Attr<String>,
    /// Its URL: `http://` with `kubeconfig`, and else `file://`.
    #[tf(computed)]
    url: Attr<String>,
    /// The newest commit of `main`, for `wait_for_commit`.
    #[tf(computed)]
    commit: Attr<String>,
    #[tf(flatten)]
    kept: Kept,
}

impl GitRepository {
    /// The commit that leaves exactly `files`. A file whose content is null is left out.
    fn change(&self) -> Result<Change> {
        let mut change = Change { clear: true, ..Change::default() };
        for (path, content) in self.files.get().into_iter().flatten() {
            let invalid = |error| Diagnostic::error("Invalid path", error).at(Step::Key(path.clone())).at("files");
            let path = path.parse().map_err(invalid)?;
            change.write.extend(content.text().map(|text| (path, text.into())));
        }
        Ok(change)
    }

    async fn commit_to(&mut self, repository: &Repository) -> Result<()> {
        let commit = repository.commit(DEFAULT_BRANCH, &self.change()?, "Apply the Terraform configuration").await;
        self.commit = Attr::Known(commit.map_err(failed(CANNOT_COMMIT))?);
        Ok(())
    }

    async fn refresh_from(&mut self, folder: &Path) -> Result<(), git::Error> {
        let repository = Repository::open(&folder.join(FOLDER))?;
        let head = repository.head(DEFAULT_BRANCH).await?;
        if head.as_deref() != self.commit.text() {
            let mut files = BTreeMap::new();
            if let Some(head) = &head {
                for path in repository.files(head).await? {
                    files.insert(path.to_string(), Attr::Known(repository.read(head, &path).await?));
                }
            }
            (self.files, self.commit) = (Attr::Known(files), head.into());
        }
        Ok(())
    }
}

/// Starts a server that the cluster's pods can reach, and gives the URL. A cluster with no nodes has only loopback.
async fn serve(entry: &Entry, repository: &Repository, kubeconfig: &str, call: &Call) -> Result<String> {
    let cluster = Connection::from_kubeconfig(kubeconfig).open().await.map_err(failed(CANNOT_SERVE))?;
    let cluster = cluster.within(deadline(&Attr::Null, Phase::Create, call));
    let address = address_for_pods(&cluster).await.map_err(failed(CANNOT_SERVE))?;
    let address = address.unwrap_or(Ipv4Addr::LOCALHOST.into()).to_string();
    let program = tools::companion("kubesync").map_err(failed(CANNOT_SERVE))?;
    let args = ["serve-git".as_ref(), repository.path().as_os_str(), address.as_ref()];
    let server = entry.start("git-server", &program, args).map_err(failed(CANNOT_SERVE))?;
    server.ready(|| async { server.stdout().strip_suffix('\n').map(str::to_owned) }).await.map_err(failed(CANNOT_SERVE))
}

impl Resource for GitRepository {
    type Provider = Kubesync;

    const NAME: &str = "kubesync_git_repository";

    fn validate(&self) -> Vec<Diagnostic> {
        self.change().err().into_iter().collect()
    }

    async fn plan(&mut self, _: Option<&Self>, call: &mut Call) -> Result<()> {
        self.kept.plan(call);
        if call.is_changed() {
            self.commit = Attr::Unknown;
        }
        Ok(())
    }

    async fn create(&mut self, call: &mut Call) -> Result<()> {
        let entry = ledger()?
            .claim_unique("repository", "terraform: kubesync_git_repository")
            .map_err(failed(CANNOT_COMMIT))?;
        let repository = Repository::create(&entry.folder().join(FOLDER)).await.map_err(failed(CANNOT_COMMIT))?;
        self.commit_to(&repository).await?;
        self.url = Attr::Known(match self.kubeconfig.text() {
            Some(kubeconfig) => serve(&entry, &repository, kubeconfig, call).await.map_err(|it| it.at("kubeconfig"))?,
            None => repository.url().to_owned(),
        });
        self.kept = Kept::keep(&entry)?;
        Ok(())
    }

    async fn read(mut self, _: &mut Call) -> Result<Option<Self>> {
        if let Some(listing) = self.kept.refresh()? {
            self.refresh_from(&listing.folder).await.map_err(failed("Cannot read the repository"))?;
        }
        Ok(Some(self))
    }

    async fn update(&mut self, _: &Self, _: &mut Call) -> Result<()> {
        let gone = || Diagnostic::error(CANNOT_COMMIT, "It has been removed since the plan was made. Plan again.");
        let folder = self.kept.find()?.ok_or_else(gone)?.folder;
        self.commit_to(&Repository::open(&folder.join(FOLDER)).map_err(failed(CANNOT_COMMIT))?).await
    }

    async fn delete(&self, _: &mut Call) -> Result<()> {
        self.kept.remove().await
    }
}

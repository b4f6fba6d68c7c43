//! A scenario's git repositories and their servers.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::IpAddr,
    path::{Path, PathBuf},
};

use kubesync_api::sync::Git;
use kubesync_infra::{
    files,
    git::{self, Change, Credentials, DEFAULT_BRANCH, Repository, Server, ServerOptions, SshServer, Tunnel},
};
use kubesync_objects::{Object, yaml};
use kubesync_scenario::{
    RepoName,
    placeholder::{GitField, RepoField},
};
use url::Url;

use crate::error::{Result, StepError};

const USERNAME: &str = "kubesync";
const URL_FIELDS: [RepoField; 6] = {
    use RepoField::{HttpUrl, HttpsUrl, PrivateUrl, ProxiedUrl, SshUrl, Url};
    [Url, HttpUrl, HttpsUrl, PrivateUrl, SshUrl, ProxiedUrl]
};

pub struct Repos {
    folder: PathBuf,
    /// Whether whoever fetches them runs on this machine.
    is_local: bool,
    http: Server,
    https: Server,
    private: Server,
    ssh: SshServer,
    tunnel: Tunnel,
    token: String,
    /// The commit of each branch and tag; none once it has been deleted.
    refs: BTreeMap<RepoName, HashMap<String, Option<String>>>,
    commits: BTreeSet<String>,
}

/// The objects in the files that a change writes. A file that cannot be read has none.
pub fn objects_in(change: &Change) -> Vec<Object> {
    let manifests = change.write.iter().filter(|(path, _)| kubesync_api::source::is_manifest(path.as_str()));
    let documents = manifests.flat_map(|(_, content)| yaml::objects(&String::from_utf8_lossy(content)));
    documents.flatten().map(|document| document.content).collect()
}

/// A mistake of the scenario's, unless git itself has failed.
pub fn blame(error: git::Error) -> StepError {
    if matches!(error, git::Error::Git { .. }) { StepError::broken(error) } else { StepError::failed(error) }
}

impl Repos {
    /// Serves them at this address.
    pub async fn new(folder: &Path, address: IpAddr, is_local: bool) -> Result<Self> {
        files::create_dir(folder).map_err(StepError::broken)?;
        let token = format!("{:032x}", fastrand::u128(..));
        let serve = async |tls, credentials| {
            Server::start(folder, ServerOptions { address, tls, credentials }).await.map_err(StepError::broken)
        };
        let https = serve(true, None).await?;
        Ok(Self {
            folder: folder.to_owned(),
            is_local,
            http: serve(false, None).await?,
            ssh: SshServer::start(folder, address).await.map_err(StepError::broken)?,
            tunnel: Tunnel::start(&https).await.map_err(StepError::broken)?,
            https,
            private: serve(false, Some(Credentials { username: USERNAME.to_owned(), token: token.clone() })).await?,
            token,
            refs: BTreeMap::new(),
            commits: BTreeSet::new(),
        })
    }

    /// The repository of that name, which is made on first use.
    pub async fn open(&mut self, name: &RepoName) -> Result<Repository> {
        let path = self.folder.join(name.as_str());
        let is_new = !self.refs.contains_key(name);
        self.refs.entry(name.clone()).or_default();
        if is_new { Repository::create(&path).await } else { Repository::open(&path) }.map_err(StepError::broken)
    }

    /// Commits a change, and gives the commit's ID.
    pub async fn commit(&mut self, name: &RepoName, branch: &str, change: &Change) -> Result<String> {
        let message = format!("Commit {} of the scenario", self.commits.len() + 1);
        let id = self.open(name).await?.commit(branch, change, &message).await.map_err(blame)?;
        self.commits.insert(id.clone());
        self.note_ref(name, branch, Some(id.clone()));
        Ok(id)
    }

    /// Notes where a branch or a tag points now, or that it is gone.
    pub fn note_ref(&mut self, name: &RepoName, reference: &str, commit: Option<String>) {
        self.refs.entry(name.clone()).or_default().insert(reference.to_owned(), commit);
    }

    /// The commit of a branch or a tag, or the one whose ID starts so.
    pub fn resolve(&self, name: &RepoName, revision: &str) -> Option<&str> {
        self.reference(name, revision)
            .and_then(Option::as_ref)
            .or_else(|| self.commits.iter().find(|id| revision.len() > 3 && id.starts_with(revision)))
            .map(String::as_str)
    }

    fn reference(&self, name: &RepoName, revision: &str) -> Option<&Option<String>> {
        self.refs.get(name)?.get(revision.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/"))
    }

    /// The repository that a source names, however its address is spelt.
    pub fn named_by(&self, git: &Git) -> Option<&RepoName> {
        let wanted = location(&git.repo)?;
        let is_at = |name, field| self.field(name, field).is_ok_and(|url| location(&url).as_ref() == Some(&wanted));
        self.refs.keys().find(|name| URL_FIELDS.into_iter().any(|field| is_at(name, field)))
    }

    /// The commit that a source names now, if it is one of these repositories and has that branch or revision.
    pub fn head(&self, git: &Git) -> Option<&str> {
        self.resolve(self.named_by(git)?, &revision_of(git))
    }

    /// Whether the scenario has deleted the branch or the tag that a source names.
    pub fn has_lost(&self, git: &Git) -> bool {
        self.named_by(git).and_then(|name| self.reference(name, &revision_of(git))).is_some_and(Option::is_none)
    }

    /// Takes out of the text all that differs from one run of a scenario to the next.
    pub fn generalize(&self, text: &str) -> String {
        let urls = self.refs.keys().flat_map(|name| URL_FIELDS.map(|field| (name, field)));
        let urls = urls.filter_map(|(name, field)| Some((self.field(name, field).ok()?, name.as_str())));
        let commits = self.commits.iter().map(|commit| (commit.clone(), "commit"));
        let logins = [(self.token.clone(), "token"), (self.tunnel.url(), "proxy")];
        urls.chain(commits)
            .chain(logins)
            .fold(text.to_owned(), |text, (value, name)| text.replace(&value, &format!("<{name}>")))
    }

    /// The value of `${git.…}`.
    pub fn server_field(&self, field: GitField) -> String {
        match field {
            GitField::Authority => self.https.authority().unwrap_or_default().to_owned(),
            GitField::Username => USERNAME.to_owned(),
            GitField::Token => self.token.clone(),
            GitField::CookieFile => self.private.cookie_file().unwrap_or_default(),
            GitField::SshKey => self.ssh.user_key(),
            GitField::KnownHosts => self.ssh.known_hosts(),
            GitField::Proxy => self.tunnel.url(),
        }
    }

    /// The ports of the servers that speak HTTP or HTTPS.
    pub fn ports(&self) -> [u16; 3] {
        [&self.http, &self.https, &self.private].map(|server| server.address().port())
    }

    /// The value of `${repo.NAME.…}`.
    pub fn field(&self, name: &RepoName, field: RepoField) -> Result<String, String> {
        let repository = Repository::open(&self.folder.join(name.as_str())).map_err(|error| error.to_string())?;
        let url = match field {
            RepoField::Commit => {
                let head = self.resolve(name, DEFAULT_BRANCH).map(str::to_owned);
                return head.ok_or_else(|| format!("the repository {name} has no commit on {DEFAULT_BRANCH}"));
            }
            RepoField::Url if self.is_local => return Ok(repository.url().to_owned()),
            RepoField::Url | RepoField::HttpUrl => self.http.url(&repository),
            RepoField::HttpsUrl => self.https.url(&repository),
            RepoField::PrivateUrl => self.private.url(&repository),
            RepoField::SshUrl => self.ssh.url(&repository),
            RepoField::ProxiedUrl => Tunnel::url_behind(&self.https, &repository),
        };
        url.map_err(|error| error.to_string())
    }
}

fn revision_of(git: &Git) -> String {
    let source = git.status();
    if source.revision == "HEAD" { source.branch } else { source.revision }
}

/// The port and the path of an address, which is all that tells our own repositories apart.
fn location(address: &str) -> Option<(Option<u16>, PathBuf)> {
    let url = Url::parse(address.trim()).ok().or_else(|| Url::from_file_path(address).ok())?;
    let path = url.path().trim_end_matches('/').trim_end_matches(".git");
    Some((url.port(), Path::new(path).components().collect()))
}

#[cfg(test)]
mod tests {
    use super::location;

    #[test]
    fn an_address_has_many_spellings() {
        for other in ["http://127.0.0.1:81/a/", "HTTP://me@localhost:81//a.git", "http://127.0.0.1:81/b/../a/.git/"] {
            assert_eq!(location(other), location("http://127.0.0.1:81/a"));
        }
        assert_eq!(location("/tmp/a/"), location("file:///tmp/a"));
        assert_ne!(location("http://127.0.0.1:82/a"), location("http://127.0.0.1:81/a"));
    }
}

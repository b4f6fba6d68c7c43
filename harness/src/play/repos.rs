//! The scenario's git repositories and their servers, and the `commit` step.

use std::{
    collections::{BTreeMap, HashMap},
    net::Ipv4Addr,
    path::{Path, PathBuf},
};

use kubesync_api::sync::Git;
use kubesync_infra::{
    files,
    git::{Change, Credentials, DEFAULT_BRANCH, FilePath, Repository, Server, ServerOptions},
};
use kubesync_objects::{Object, yaml};
use serde_json::Value;

use super::{Stop, stage::Stage};
use crate::{
    outcome::Lane,
    scenario::{
        Commit, RepoName,
        placeholder::{self, GitField, Placeholder, RepoField},
    },
    testbed::Engine,
};

const USERNAME: &str = "kubesync";
const URL_FIELDS: [RepoField; 4] = [RepoField::Url, RepoField::HttpUrl, RepoField::HttpsUrl, RepoField::PrivateUrl];

/// The objects in each file of a commit. A file that cannot be read has none.
pub type Tree = BTreeMap<FilePath, Vec<Object>>;

pub struct Repos {
    folder: PathBuf,
    engine_reads_files: bool,
    http: Server,
    https: Server,
    private: Server,
    token: String,
    /// The commit of each branch and tag.
    refs: BTreeMap<RepoName, HashMap<String, String>>,
    trees: HashMap<String, Tree>,
}

impl Repos {
    pub async fn new(folder: &Path, engine: &Engine) -> Result<Self, Stop> {
        files::create_dir(folder).map_err(Stop::broken)?;
        let address = match engine {
            Engine::OnHost(_) => Ipv4Addr::LOCALHOST.into(),
            Engine::InCluster { git_address } => *git_address,
        };
        let token = format!("{:032x}", fastrand::u128(..));
        let serve = async |tls, credentials| {
            Server::start(folder, ServerOptions { address, tls, credentials }).await.map_err(Stop::broken)
        };
        Ok(Self {
            folder: folder.to_owned(),
            engine_reads_files: matches!(engine, Engine::OnHost(_)),
            http: serve(false, None).await?,
            https: serve(true, None).await?,
            private: serve(false, Some(Credentials { username: USERNAME.to_owned(), token: token.clone() })).await?,
            token,
            refs: BTreeMap::new(),
            trees: HashMap::new(),
        })
    }

    /// The repository of that name, which is made on first use.
    pub async fn open(&mut self, name: &RepoName) -> Result<Repository, Stop> {
        let path = self.folder.join(name.as_str());
        let is_new = !self.refs.contains_key(name);
        self.refs.entry(name.clone()).or_default();
        if is_new { Repository::create(&path).await } else { Repository::open(&path) }.map_err(Stop::broken)
    }

    /// The address at which the engine fetches it.
    pub async fn url(&mut self, name: &RepoName) -> Result<String, Stop> {
        self.open(name).await?;
        self.value(&Placeholder::Repo(name.clone(), RepoField::Url)).map_err(Stop::failed)
    }

    /// Replaces the placeholders in some JSON.
    pub fn fill(&self, json: &mut Value) -> Result<(), Stop> {
        placeholder::fill_json(json, &mut |placeholder| self.value(&placeholder)).map_err(Stop::failed)
    }

    /// Replaces the placeholders in some text.
    pub fn fill_text(&self, text: &str) -> Result<String, Stop> {
        placeholder::fill(text, &mut |placeholder| self.value(&placeholder)).map_err(Stop::failed)
    }

    /// Takes out of the text all that differs from one run of a scenario to the next.
    pub fn generalize(&self, text: &str) -> String {
        let urls = self
            .refs
            .keys()
            .flat_map(|name| URL_FIELDS.map(|field| (Placeholder::Repo(name.clone(), field), name.as_str())));
        let urls = urls.filter_map(|(placeholder, name)| Some((self.value(&placeholder).ok()?, name)));
        let commits = self.trees.keys().map(|commit| (commit.clone(), "commit"));
        urls.chain(commits).fold(text.to_owned(), |text, (value, name)| text.replace(&value, &format!("<{name}>")))
    }

    /// Whether the source is one of these repositories.
    pub fn serve(&self, git: &Git) -> bool {
        self.refs_of(git).is_some()
    }

    /// The commit that the source names now, if it is one of these repositories and has that branch or revision.
    pub fn head(&self, git: &Git) -> Option<&str> {
        let (refs, source) = (self.refs_of(git)?, git.status());
        let find = |name: &str| refs.get(name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/"));
        if source.revision == "HEAD" {
            return find(&source.branch).map(String::as_str);
        }
        find(&source.revision)
            .or_else(|| self.trees.keys().find(|it| it.starts_with(&source.revision)))
            .map(String::as_str)
    }

    /// What a commit holds.
    pub fn tree(&self, commit: &str) -> Option<&Tree> {
        self.trees.get(commit)
    }

    fn refs_of(&self, git: &Git) -> Option<&HashMap<String, String>> {
        let is_at = |name: &RepoName, field| {
            self.value(&Placeholder::Repo(name.clone(), field)).is_ok_and(|url| url == git.repo)
        };
        self.refs.iter().find(|(name, _)| URL_FIELDS.into_iter().any(|field| is_at(name, field))).map(|(_, refs)| refs)
    }

    fn value(&self, placeholder: &Placeholder) -> Result<String, String> {
        let (name, field) = match placeholder {
            Placeholder::Git(GitField::Authority) => return Ok(self.https.authority().unwrap_or_default().to_owned()),
            Placeholder::Git(GitField::Username) => return Ok(USERNAME.to_owned()),
            Placeholder::Git(GitField::Token) => return Ok(self.token.clone()),
            Placeholder::Repo(name, field) => (name, field),
        };
        let repository = Repository::open(&self.folder.join(name.as_str())).map_err(|error| error.to_string())?;
        let server = match field {
            RepoField::Commit => {
                let head = self.refs.get(name).and_then(|refs| refs.get(DEFAULT_BRANCH));
                return head.cloned().ok_or_else(|| format!("the repository {name} has no commit on {DEFAULT_BRANCH}"));
            }
            RepoField::Url if self.engine_reads_files => return Ok(repository.url().to_owned()),
            RepoField::Url | RepoField::HttpUrl => &self.http,
            RepoField::HttpsUrl => &self.https,
            RepoField::PrivateUrl => &self.private,
        };
        server.url(&repository).map_err(|error| error.to_string())
    }

    fn change(&self, commit: &Commit) -> Result<Change, Stop> {
        let mut change =
            Change { remove: commit.remove.iter().map(|path| path.0.clone()).collect(), ..Change::default() };
        for (path, content) in &commit.write {
            let mut content = content.clone();
            self.fill(&mut content)?;
            let text = file_text(&content);
            let Some(copies) = commit.copies else {
                change.write.insert(path.0.clone(), text.into());
                continue;
            };
            for index in 1..=copies.get() {
                let numbered = |text: &str| text.replace("${index}", &index.to_string());
                change.write.insert(numbered(path.0.as_str()).parse().map_err(Stop::failed)?, numbered(&text).into());
            }
        }
        Ok(change)
    }
}

/// JSON is YAML too, and leaves no doubt about any scalar.
fn file_text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(objects) => objects.iter().map(file_text).collect::<Vec<_>>().join("---\n"),
        object => format!("{object:#}\n"),
    }
}

fn objects_in(path: &FilePath, content: &[u8]) -> Vec<Object> {
    let documents = kubesync_api::source::is_manifest(path.as_str())
        .then(|| yaml::objects(&String::from_utf8_lossy(content)).ok())
        .flatten();
    documents.into_iter().flatten().map(|document| document.content).collect()
}

impl Stage<'_> {
    pub async fn commit(&mut self, commit: &Commit) -> Result<(), Stop> {
        let (repository, change) = (self.repos.open(&commit.repo).await?, self.repos.change(commit)?);
        let written: Tree =
            change.write.iter().map(|(path, content)| (path.clone(), objects_in(path, content))).collect();
        self.claim(&written.values().flatten().collect::<Vec<_>>()).await?;

        let branch = commit.branch.as_deref().unwrap_or(DEFAULT_BRANCH);
        let message = format!("Commit {} of the scenario", self.repos.trees.len() + 1);
        let id = repository.commit(branch, &change, &message).await.map_err(|error| match error {
            kubesync_infra::git::Error::Git { .. } => Stop::broken(error),
            mistake => Stop::failed(mistake),
        })?;
        let Repos { refs, trees, .. } = &mut self.repos;
        let refs = refs.entry(commit.repo.clone()).or_default();
        let parent = refs.get(branch).or(refs.get(DEFAULT_BRANCH));
        let mut tree = parent.and_then(|parent| trees.get(parent)).cloned().unwrap_or_default();
        tree.retain(|file, _| !change.remove.iter().any(|removed| removed.covers(file)));
        tree.extend(written);
        trees.insert(id.clone(), tree);
        refs.insert(branch.to_owned(), id.clone());
        if let Some(tag) = &commit.tag {
            repository.tag(tag, &id).await.map_err(Stop::broken)?;
            refs.insert(tag.clone(), id.clone());
        }
        self.timeline.note(Lane::Commit, format!("{id:.7} on {branch} of {}", commit.repo));
        Ok(())
    }
}

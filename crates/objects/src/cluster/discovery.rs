//! Finds out how a kind is served.
//!
//! Only the API version in question is asked, so neither hundreds of CRDs nor an aggregated API that is down matter.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use kube::core::ApiResource;
use kubesync_meta::reference::group_of;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Mutex;

use super::{
    Cause, Cluster, Error,
    doubt::{Doubt, unconfirmed},
    request::Request,
};
use crate::{Object, deadline::Backoff, did_you_mean};

/// How a kind is served in one API version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub name: String,
    /// Such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// What can be done with it.
    pub verbs: Vec<String>,
}

impl Kind {
    /// The kind that a CRD defines, in each version that it serves.
    pub fn defined_by(crd: &Object) -> Vec<Self> {
        let (Some((group, name)), spec) = (crd.defined_kind(), &crd.json()["spec"]) else { return Vec::new() };
        let versions = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
        let kind = |version| Self {
            api_version: format!("{group}/{version}"),
            name: name.to_owned(),
            plural: spec["names"]["plural"].as_str().unwrap_or_default().to_owned(),
            namespaced: spec["scope"] != "Cluster",
            verbs: Vec::new(),
        };
        versions.filter_map(|version| version["name"].as_str()).map(kind).collect()
    }

    /// Its API group; empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

impl From<&Kind> for ApiResource {
    fn from(kind: &Kind) -> Self {
        let (group, version) = kind.api_version.split_once('/').unwrap_or(("", &kind.api_version));
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            api_version: kind.api_version.clone(),
            kind: kind.name.clone(),
            plural: kind.plural.clone(),
        }
    }
}

/// The kinds of each API version. Each has a lock of its own, so that parallel callers share one request.
#[derive(Default)]
pub(super) struct Cache(std::sync::Mutex<HashMap<String, Arc<Mutex<Vec<Kind>>>>>);

impl Cache {
    fn of(&self, api_version: &str) -> Arc<Mutex<Vec<Kind>>> {
        let mut versions = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        Arc::clone(versions.entry(api_version.to_owned()).or_default())
    }
}

/// Where an API version is served.
pub(super) fn root(api_version: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-');
    let segments: Vec<_> = api_version.splitn(2, '/').map(|it| utf8_percent_encode(it, ESCAPED).to_string()).collect();
    format!("/{}/{}", if segments.len() == 1 { "api" } else { "apis" }, segments.join("/"))
}

impl Cluster {
    /// Looks a kind up. An answer is remembered; a miss is not.
    pub async fn kind(&self, api_version: &str, name: &str) -> Result<Kind, Error> {
        let cached = self.shared.kinds.of(api_version);
        let mut kinds = cached.lock().await;
        if !kinds.iter().any(|kind| kind.name == name) {
            *kinds = Box::pin(self.discover(api_version)).await?;
        }
        kinds.iter().find(|kind| kind.name == name).cloned().ok_or_else(|| unknown(api_version, name, &kinds))
    }

    /// Looks a kind up in the first version of its group that has it.
    pub async fn kind_in_group(&self, group: &str, name: &str) -> Result<Kind, Error> {
        self.served_in_group(group, name).await?.ok_or_else(|| unknown(group, name, &[]))
    }

    /// The kind, if it is served in that version.
    pub async fn served(&self, api_version: &str, name: &str) -> Result<Option<Kind>, Error> {
        match self.kind(api_version, name).await {
            Err(error) if error.is_unknown_kind() => Ok(None),
            found => found.map(Some),
        }
    }

    /// The kind in this version, or else in any other of its group.
    pub async fn served_in_any_version(&self, api_version: &str, name: &str) -> Result<Option<Kind>, Error> {
        match self.served(api_version, name).await? {
            None => self.served_in_group(group_of(api_version), name).await,
            served => Ok(served),
        }
    }

    /// The kind in the first version of its group that has it, if any does.
    pub async fn served_in_group(&self, group: &str, name: &str) -> Result<Option<Kind>, Error> {
        if group.is_empty() {
            return self.served("v1", name).await;
        }
        let groups = self.groups().await?;
        for version in groups.iter().filter(|it| it.name == group).flat_map(versions) {
            if let Some(kind) = self.served(version, name).await? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    /// Looks a kind up that is to be written. One that no CRD can bring is [`Cause::NeverServed`].
    pub async fn kind_to_write(&self, api_version: &str, name: &str) -> Result<Kind, Error> {
        let group = group_of(api_version);
        let (action, mut hint) = match self.kind(api_version, name).await {
            Err(Error { action, cause: Cause::UnknownKind { hint, .. }, .. }) if is_built_in(group) => (action, hint),
            found => return found,
        };
        let mut successor = self.served_in_group(group, name).await?;
        if successor.is_none() {
            let kinds = self.all_kinds().await?.into_iter();
            successor = kinds.filter(|kind| is_built_in(kind.group())).find(|kind| kind.name == name);
        }
        match successor {
            Some(kind) => hint = format!("; it serves that kind in {}", kind.api_version),
            None if group.contains('.') => return self.kind(api_version, name).await,
            None => {}
        }
        Err(Error::new(action, Cause::NeverServed { api_version: api_version.to_owned(), kind: name.to_owned(), hint }))
    }

    /// Looks a kind up until it is served. Discovery cannot be watched, and lags behind a CRD's conditions.
    pub async fn await_kind(&self, api_version: &str, name: &str) -> Result<Kind, Error> {
        let (mut backoff, mut found) = (Backoff::default(), self.kind_to_write(api_version, name).await);
        loop {
            let unknown = match found {
                Err(error) if error.is_unknown_kind() => error,
                found => return found,
            };
            self.pause(&mut backoff, unknown.clone()).await?;
            found = self.kind(api_version, name).await.map_err(|error| match error.expired {
                Some(expired) if error.is_unanswered() => unknown.after(expired),
                _ => error,
            });
        }
    }

    /// Every kind, in the first version of its group that has it. Groups that do not answer are left out.
    pub async fn all_kinds(&self) -> Result<Vec<Kind>, Error> {
        Ok(self.discover_all().await?.0)
    }

    /// Every kind in the first version that has it, and the failure of each version that does not answer.
    pub(crate) async fn discover_all(&self) -> Result<(Vec<Kind>, Vec<Error>), Error> {
        let (groups, once) = (self.groups().await?, self.once());
        let (mut kinds, mut failures, mut seen) = (self.discover("v1").await?, Vec::new(), HashSet::new());
        let lookups = groups.iter().flat_map(versions).map(|version| once.discover(version)).collect();
        for listed in super::concurrently(lookups).await {
            match listed {
                Ok(listed) => {
                    kinds.extend(listed.into_iter().filter(|it| seen.insert((it.group().to_owned(), it.name.clone()))));
                }
                Err(error) => failures.push(error),
            }
        }
        Ok((kinds, failures))
    }

    /// Forgets what is known of an API version, as is needed when one of its CRDs has gone.
    pub async fn forget_kinds(&self, api_version: &str) {
        self.shared.kinds.of(api_version).lock().await.clear();
    }

    /// The kinds of an API version. It has none only if the list of all groups lacks it too.
    async fn discover(&self, api_version: &str) -> Result<Vec<Kind>, Error> {
        let (action, mut doubt) = (format!("look up the kinds of {api_version}"), Doubt::new());
        let list: APIResourceList = loop {
            let not_found = match self.send(Request::get(action.clone(), &root(api_version))?).await {
                Err(error) if error.is_not_found() && api_version != "v1" => error,
                answer => break answer.map_err(unconfirmed)?,
            };
            if !self.groups().await?.iter().flat_map(versions).any(|version| version == api_version) {
                return Ok(Vec::new());
            }
            doubt.pause(self, not_found).await?;
        };
        if list.group_version != api_version {
            return Err(not_discovery(action));
        }
        let kinds = list.resources.into_iter().filter(|resource| !resource.name.contains('/')).map(|resource| Kind {
            api_version: api_version.to_owned(),
            name: resource.kind,
            plural: resource.name,
            namespaced: resource.namespaced,
            verbs: resource.verbs,
        });
        Ok(kinds.collect())
    }

    async fn groups(&self) -> Result<Vec<APIGroup>, Error> {
        let action = "look up the cluster's API groups";
        let request = Request::get(action.to_owned(), "/apis")?;
        let list: APIGroupList = self.send(request).await.map_err(unconfirmed)?;
        if list.groups.is_empty() { Err(not_discovery(action.to_owned())) } else { Ok(list.groups) }
    }
}

/// A group's versions, the preferred one first.
fn versions(group: &APIGroup) -> impl Iterator<Item = &str> {
    let others = group.versions.iter().filter(|version| group.preferred_version.as_ref() != Some(version));
    group.preferred_version.iter().chain(others).map(|version| version.group_version.as_str())
}

/// Whether the group is kube-apiserver's own. A CRD's group has a dot, and rarely is one of these.
pub fn is_built_in(group: &str) -> bool {
    const DOTTED: [&str; 14] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| DOTTED.contains(&name))
}

fn not_discovery(action: String) -> Error {
    Error::new(action, Cause::Unusable("the answer is not an API server's".to_owned()))
}

fn unknown(api_version: &str, kind: &str, served: &[Kind]) -> Error {
    let hint = did_you_mean(kind, served.iter().map(|kind| kind.name.as_str()));
    let cause = Cause::UnknownKind { api_version: api_version.to_owned(), kind: kind.to_owned(), hint };
    Error::new(format!("use {kind}"), cause)
}

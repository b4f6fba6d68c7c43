//! Finds out how a kind is served.
//!
//! Only the API version in question is asked, so neither hundreds of CRDs nor an aggregated API that is down matter.

use std::{collections::HashMap, sync::Arc};

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::{Cause, Cluster, Error, request::Request};
use crate::{deadline::Backoff, did_you_mean};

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
    let segments: Vec<_> = api_version.splitn(2, '/').map(super::escape).collect();
    format!("/{}/{}", if segments.len() == 1 { "api" } else { "apis" }, segments.join("/"))
}

impl Cluster {
    /// Looks a kind up. An answer is remembered; a miss is not.
    pub async fn kind(&self, api_version: &str, name: &str) -> Result<Kind, Error> {
        let cached = self.shared.kinds.of(api_version);
        let mut kinds = cached.lock().await;
        if !kinds.iter().any(|kind| kind.name == name) {
            *kinds = self.discover(api_version).await?;
        }
        kinds.iter().find(|kind| kind.name == name).cloned().ok_or_else(|| unknown(api_version, name, &kinds))
    }

    /// Looks a kind up in the first version of its group that has it.
    pub async fn kind_in_group(&self, group: &str, name: &str) -> Result<Kind, Error> {
        if group.is_empty() {
            return self.kind("v1", name).await;
        }
        let served: APIGroup = self.listing(group, format!("/apis/{}", super::escape(group))).await?;
        for version in served.preferred_version.iter().chain(&served.versions) {
            match self.kind(&version.group_version, name).await {
                Err(error) if error.is_unknown_kind() => {}
                found => return found,
            }
        }
        Err(unknown(group, name, &[]))
    }

    /// Looks a kind up until it is served. Discovery cannot be watched, and lags behind a CRD's conditions.
    pub async fn await_kind(&self, api_version: &str, name: &str) -> Result<Kind, Error> {
        let mut backoff = Backoff::default();
        loop {
            match self.kind(api_version, name).await {
                Err(error) if error.is_unknown_kind() => self.pause(&mut backoff, error).await?,
                found => return found,
            }
        }
    }

    /// Every kind, in its group's preferred version. Groups that do not answer are left out.
    pub async fn all_kinds(&self) -> Result<Vec<Kind>, Error> {
        let groups: APIGroupList = self.listing("the cluster", "/apis".to_owned()).await?;
        let versions = groups.groups.into_iter().filter_map(|group| Some(group.preferred_version?.group_version));
        let once = &self.once();
        let lookups: Vec<_> = versions.map(|version| async move { once.discover(&version).await }).collect();
        let mut kinds = self.discover("v1").await?;
        kinds.extend(super::concurrently(lookups).await.into_iter().flatten().flatten());
        Ok(kinds)
    }

    /// Forgets what is known of an API version, as is needed when one of its CRDs has gone.
    pub async fn forget_kinds(&self, api_version: &str) {
        self.shared.kinds.of(api_version).lock().await.clear();
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Kind>, Error> {
        let list: APIResourceList = self.listing(api_version, root(api_version)).await?;
        let kinds = list.resources.into_iter().filter(|resource| !resource.name.contains('/')).map(|resource| Kind {
            api_version: api_version.to_owned(),
            name: resource.kind,
            plural: resource.name,
            namespaced: resource.namespaced,
            verbs: resource.verbs,
        });
        Ok(kinds.collect())
    }

    async fn listing<T: DeserializeOwned + Default>(&self, of: &str, uri: String) -> Result<T, Error> {
        match self.send(Request::new(format!("look up the kinds of {of}"), Method::GET, uri)).await {
            Err(error) if error.is_not_found() => Ok(T::default()),
            answer => answer,
        }
    }
}

fn unknown(api_version: &str, kind: &str, served: &[Kind]) -> Error {
    let hint = did_you_mean(kind, served.iter().map(|kind| kind.name.as_str()));
    let cause = Cause::UnknownKind { api_version: api_version.to_owned(), kind: kind.to_owned(), hint };
    Error::new(format!("use {kind}"), cause)
}

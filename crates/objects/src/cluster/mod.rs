//! A client for objects of any kind.

mod absence;
mod discovery;
mod doubt;
mod error;
mod list;
mod request;
mod schemas;
mod warning;
mod watch;
mod write;

use std::{fmt, sync::Arc, time::Duration};

use futures::{FutureExt as _, StreamExt as _};
use http::{Method, header::CONTENT_TYPE};
use kube::core::{DynamicObject, Resource as _, params::GetParams};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::discovery::is_built_in;
use self::request::{Built, Request};
pub use self::{
    discovery::Kind,
    error::{Cause, Error},
    list::Selector,
    warning::Warning,
    watch::Change,
    write::{Apply, Precondition},
};
use crate::{Deadline, Object, ObjectRef, connection::Transport, deadline::Backoff};

/// How many requests one call has under way. Each needs a connection of its own.
const CONCURRENCY: usize = 16;

/// A connection to one cluster. Clones share the client and what is known of its kinds.
///
/// A fresh one tries each request once and waits without limit. [`Cluster::within`] gives one that retries what may
/// heal (429s, server errors, lost connections), and whose retries and waits end at a deadline.
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    deadline: Deadline,
    retries: bool,
    request_timeout: Duration,
    warnings: warning::Sink,
    impersonated: Option<Arc<str>>,
    folds: bool,
}

struct Shared {
    transport: Transport,
    kinds: discovery::Cache,
    schemas: schemas::Cache,
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster({})", self.shared.transport.host())
    }
}

impl Cluster {
    pub(crate) fn open(transport: Transport, request_timeout: Duration) -> Self {
        let shared = Shared { transport, kinds: discovery::Cache::default(), schemas: schemas::Cache::default() };
        Self {
            shared: shared.into(),
            deadline: Deadline::default(),
            retries: false,
            request_timeout,
            warnings: None,
            impersonated: None,
            folds: false,
        }
    }

    /// A handle that retries and waits until the deadline.
    pub fn within(&self, deadline: Deadline) -> Self {
        Self { deadline, retries: true, ..self.clone() }
    }

    /// A handle with the same deadline that tries each request once.
    pub fn once(&self) -> Self {
        Self { retries: false, ..self.clone() }
    }

    /// A handle with another time limit for each request.
    pub fn with_request_timeout(&self, request_timeout: Duration) -> Self {
        Self { request_timeout, ..self.clone() }
    }

    /// A handle that acts as this user. Watches do not.
    pub fn impersonating(&self, user: &str) -> Self {
        Self { impersonated: Some(user.into()), ..self.clone() }
    }

    /// A handle that gives [folded](Object::folded) CRDs, and `managedFields` as text.
    pub fn folding(self) -> Self {
        Self { folds: true, ..self }
    }

    fn receive(&self, object: Object) -> Object {
        if self.folds { object.folded().with_owners_folded() } else { object }
    }

    /// When this handle gives up.
    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    /// Reads an object. There is none if its kind is not served.
    pub async fn get(&self, target: &ObjectRef) -> Result<Option<Object>, Error> {
        let read = || async {
            self.send(self.request("read", target, |kind| kind.get(&target.name, &GetParams::default())).await?).await
        };
        Ok(self.unless_absent(target.into(), read).await?.map(|object| self.receive(object)))
    }

    /// Reads an object, in another version if the server has ceased to serve this one.
    pub async fn find(&self, target: &ObjectRef) -> Result<Option<Object>, Error> {
        if self.served(&target.api_version, &target.kind).await?.is_some() {
            let live = self.get(target).await?;
            // The read may have found out that the version has just gone.
            if live.is_some() || self.served(&target.api_version, &target.kind).await?.is_some() {
                return Ok(live);
            }
        }
        match self.served_in_group(&target.id().group, &target.kind).await? {
            Some(Kind { api_version, .. }) => self.get(&ObjectRef { api_version, ..target.clone() }).await,
            None => Ok(None),
        }
    }

    /// Sends JSON to a path that has no call here, such as a Pod's `log`, and returns the answer.
    pub async fn call(&self, method: Method, uri: &str, body: Option<&Value>) -> Result<Vec<u8>, Error> {
        let (action, body) = (format!("{method} {uri}"), body.map(|body| body.to_string().into()).unwrap_or_default());
        let built =
            http::Request::builder().method(method).uri(uri).header(CONTENT_TYPE, "application/json").body(body);
        let request = Request::new(action, built.map_err(kube::core::request::Error::BuildRequest))?;
        self.send_raw(&request.accepting("application/json, */*")).await
    }

    /// Reads a path in one of these media types.
    pub async fn read_path(&self, uri: &str, accept: &'static str) -> Result<Vec<u8>, Error> {
        self.send_raw(&Request::get(format!("read {uri}"), uri)?.accepting(accept)).await
    }

    /// Reads the OpenAPI document of an API version.
    pub(crate) async fn openapi<T: DeserializeOwned>(&self, api_version: &str) -> Result<Option<T>, Error> {
        let uri = format!("/openapi/v3{}", discovery::root(api_version));
        match self.send(Request::get(format!("read the schema of {api_version}"), &uri)?).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Waits before another try, or gives up with the last error.
    pub(crate) async fn pause(&self, backoff: &mut Backoff, last: Error) -> Result<(), Error> {
        self.deadline.run(tokio::time::sleep(backoff.next())).await.map_err(|expired| last.after(expired))
    }

    /// A request about an object, which `build` makes from the collection that the object is in.
    async fn request(
        &self,
        verb: &str,
        target: &ObjectRef,
        build: impl FnOnce(kube::core::Request) -> Built,
    ) -> Result<Request<'static>, Error> {
        let action = format!("{verb} {target}");
        let kind = self.kind(&target.api_version, &target.kind).await;
        let kind = kind.map_err(|error| Error { action: action.clone(), ..error })?;
        Request::new(action, collection(&kind, target.namespace.as_deref().or(Some("default"))).and_then(build))
    }
}

/// Runs the futures, a bounded number at a time, and returns their results in order.
pub async fn concurrently<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    // Unordered, so that one slow future does not hold up the start of the others.
    let mut numbered = Vec::with_capacity(futures.len());
    for (position, future) in futures.into_iter().enumerate() {
        numbered.push(future.map(move |result| (position, result)));
    }
    let mut results: Vec<_> = futures::stream::iter(numbered).buffer_unordered(CONCURRENCY).collect().await;
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The items of a list of a built-in kind come without their type.
fn typed(mut item: Value, kind: &Kind) -> Option<Object> {
    let fields = item.as_object_mut()?;
    fields.insert("apiVersion".to_owned(), kind.api_version.clone().into());
    fields.insert("kind".to_owned(), kind.name.clone().into());
    item.try_into().ok()
}

fn collection(kind: &Kind, namespace: Option<&str>) -> Result<kube::core::Request, kube::core::request::Error> {
    match namespace.filter(|_| kind.namespaced) {
        // The server would take it for another path, and answer with a 404 that names no cause.
        Some(name) if name.contains(['/', '%']) || matches!(name, "." | "..") => {
            Err(kube::core::request::Error::Validation(format!("{name:?} cannot be the name of a namespace")))
        }
        namespace => Ok(kube::core::Request::new(DynamicObject::url_path(&kind.into(), namespace))),
    }
}

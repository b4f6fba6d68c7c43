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

use std::{fmt, sync::Arc, time::Duration};

use futures::{FutureExt as _, StreamExt as _};
use http::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::discovery::is_built_in;
use self::request::Request;
pub use self::{
    discovery::Kind,
    error::{Cause, Error},
    list::Selector,
    warning::Warning,
    watch::Change,
};
use crate::{Deadline, Object, ObjectRef, connection::Transport, deadline::Backoff, yaml::as_json};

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

/// Who writes, and how.
#[derive(Clone, Copy, Debug)]
pub struct Apply<'a> {
    /// The field manager.
    pub manager: &'a str,
    /// Take fields from other managers rather than fail. Only for server-side apply.
    pub force: bool,
    /// Have the server check the request and store nothing.
    pub dry_run: bool,
}

impl<'a> Apply<'a> {
    /// A real write that takes nothing by force.
    pub const fn by(manager: &'a str) -> Self {
        Self { manager, force: false, dry_run: false }
    }

    /// Takes fields from other managers.
    pub const fn forced(self) -> Self {
        Self { force: true, ..self }
    }

    /// Stores nothing.
    pub const fn dry(self) -> Self {
        Self { dry_run: true, ..self }
    }

    fn query(&self) -> Vec<(&'static str, &'a str)> {
        let mut query = vec![("fieldManager", self.manager), ("fieldValidation", "Strict")];
        query.extend(self.dry_run.then_some(("dryRun", "All")));
        query
    }
}

/// What must hold for a deletion to go ahead.
#[derive(Clone, Copy, Debug)]
pub enum Precondition<'a> {
    /// Nothing.
    None,
    /// It is still the object that was read, and not a later one of the same name.
    SameObject(&'a Object),
    /// It has not changed at all since it was read.
    Unchanged(&'a Object),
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

    /// A handle whose reads and writes give [folded](Object::folded) CRDs, and `managedFields` as text. Watches do not.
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
        let read = || async { self.send(self.request("read", Method::GET, target, "", &[]).await?).await };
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

    /// Applies an object server-side, and returns what was stored.
    pub async fn apply(&self, object: &Object, how: Apply<'_>) -> Result<Object, Error> {
        let mut query = how.query();
        query.extend(how.force.then_some(("force", "true")));
        let request = self.request("apply", Method::PATCH, &object.reference(), "", &query).await?;
        self.write(Request { content_type: "application/apply-patch+yaml", ..request }, object.json(), object).await
    }

    /// Replaces the whole status of an object that was read, and of no later one of the same name.
    ///
    /// This is no server-side apply, which turns a map that it empties into a null that the server then refuses.
    pub async fn replace_status(&self, read: &Object, status: &Value, how: Apply<'_>) -> Result<Object, Error> {
        let operations = json!([
            { "op": "test", "path": "/metadata/uid", "value": read.uid() },
            { "op": "add", "path": "/status", "value": status },
        ]);
        let request = self.request("patch", Method::PATCH, &read.reference(), "/status", &how.query()).await?;
        self.write(Request { content_type: "application/json-patch+json", ..request }, &operations, read).await
    }

    /// Creates an object that must not exist.
    pub async fn create(&self, object: &Object, how: Apply<'_>) -> Result<Object, Error> {
        let kind = self.kind(object.api_version(), object.kind()).await?;
        let uri = with_query(&collection(&kind, object.namespace().or(Some("default"))), &how.query());
        let request = Request::new(format!("create {object}"), Method::POST, uri);
        self.write(request, object.json(), object).await
    }

    /// Sends a JSON merge patch to an object, or to a subresource such as `/status`.
    pub async fn merge(
        &self,
        target: &ObjectRef,
        subresource: &str,
        patch: &Value,
        how: Apply<'_>,
    ) -> Result<Object, Error> {
        let request = self.request("patch", Method::PATCH, target, subresource, &how.query()).await?;
        let mut about = Object::new(target);
        for field in ["data", "stringData"] {
            about.json_mut()[field] = patch[field].clone();
        }
        self.write(Request { content_type: "application/merge-patch+json", ..request }, patch, &about).await
    }

    /// Turns `old` into `new`, `managedFields` included, unless it has changed since it was read.
    ///
    /// This is a PUT that needs only the right to patch.
    pub async fn swap(&self, old: &Object, new: &Object, how: Apply<'_>) -> Result<Object, Error> {
        // No operation here can fail, so a stale resource version always gets a clear 409.
        let mut operations = Vec::new();
        let fields =
            |object: &'_ Object| object.json().as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
        let (mut names, added): (std::collections::BTreeSet<String>, _) = (fields(old), fields(new));
        names.extend(added);
        for name in names.iter().filter(|name| *name == "metadata" || old.json().get(name) != new.json().get(name)) {
            let path = format!("/{}", name.replace('~', "~0").replace('/', "~1"));
            operations.push(json!({ "op": "add", "path": path, "value": new.json().get(name).unwrap_or(&json!({})) }));
            operations.extend(new.json().get(name).is_none().then(|| json!({ "op": "remove", "path": path })));
        }
        operations.push(json!({ "op": "add", "path": "/metadata/resourceVersion", "value": old.resource_version() }));
        let operations = Value::from(operations);
        let request = self.request("patch", Method::PATCH, &old.reference(), "", &how.query()).await?;
        let written = self.write(Request { content_type: "application/json-patch+json", ..request }, &operations, new);
        written.await.map_err(|error| Error { cause: error.cause.tidy(Some(old)), ..error })
    }

    /// Starts to delete an object and its dependents. Returns whether it may still be there.
    pub async fn delete(&self, target: &ObjectRef, precondition: Precondition<'_>) -> Result<bool, Error> {
        let preconditions = match precondition {
            Precondition::None => json!({}),
            Precondition::SameObject(read) => json!({ "uid": read.uid() }),
            Precondition::Unchanged(read) => json!({ "uid": read.uid(), "resourceVersion": read.resource_version() }),
        };
        let body = json!({ "propagationPolicy": "Background", "preconditions": preconditions }).to_string();
        let delete = || async {
            let request = self.request("delete", Method::DELETE, target, "", &[]).await?;
            self.send::<Value>(Request { body: body.clone().into(), ..request }).await
        };
        match self.unless_absent(target.into(), delete).await {
            Err(error) if error.is_stale() && matches!(precondition, Precondition::SameObject(_)) => Ok(false),
            // The server answers with a Status once the object is gone, and else with the object.
            answer => Ok(answer?.is_some_and(|answer| answer["kind"] != "Status")),
        }
    }

    /// Has the server check a deletion, and deletes nothing.
    pub async fn check_delete(&self, target: &ObjectRef) -> Result<(), Error> {
        self.send_raw(&self.request("delete", Method::DELETE, target, "", &[("dryRun", "All")]).await?).await.map(drop)
    }

    /// Sends JSON to a path that has no call here, such as a ServiceAccount's `token`, and returns the answer.
    pub async fn call(&self, method: Method, uri: &str, body: Option<&Value>) -> Result<Vec<u8>, Error> {
        let request = Request::new(format!("{method} {uri}"), method, uri.to_owned());
        let body = body.map(|body| body.to_string().into()).unwrap_or_default();
        self.send_raw(&Request { body, accept: "application/json, */*", ..request }).await
    }

    /// Reads a path in one of these media types.
    pub async fn read_path(&self, uri: &str, accept: &'static str) -> Result<Vec<u8>, Error> {
        self.send_raw(&Request { accept, ..Request::new(format!("read {uri}"), Method::GET, uri.to_owned()) }).await
    }

    /// Has the server issue a token for a ServiceAccount.
    pub async fn request_token(&self, account: &ObjectRef, spec: &Value) -> Result<Value, Error> {
        let request = self.request("request a token for", Method::POST, account, "/token", &[]).await?;
        let body = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec });
        self.send(Request { body: body.to_string().into(), ..request }).await
    }

    /// Reads the OpenAPI document of an API version.
    pub(crate) async fn openapi<T: DeserializeOwned>(&self, api_version: &str) -> Result<Option<T>, Error> {
        let uri = format!("/openapi/v3{}", discovery::root(api_version));
        match self.send(Request::new(format!("read the schema of {api_version}"), Method::GET, uri)).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Waits before another try, or gives up with the last error.
    pub(crate) async fn pause(&self, backoff: &mut Backoff, last: Error) -> Result<(), Error> {
        self.deadline.run(tokio::time::sleep(backoff.next())).await.map_err(|expired| last.after(expired))
    }

    async fn write(&self, request: Request<'_>, body: &Value, about: &Object) -> Result<Object, Error> {
        let is_crd = about.is("apiextensions.k8s.io", "CustomResourceDefinition");
        let body = if is_crd { as_json(&crate::folding::unfold(body)) } else { as_json(body) }.into_bytes();
        let written = self.send(Request { body, about: Some(about), ..request }).await.map(|it| self.receive(it));
        if written.as_ref().is_err_and(Error::is_not_found) {
            self.forget_kinds(about.api_version()).await;
        }
        written
    }

    async fn request(
        &self,
        verb: &str,
        method: Method,
        target: &ObjectRef,
        subresource: &str,
        query: &[(&str, &str)],
    ) -> Result<Request<'static>, Error> {
        let action = format!("{verb} {target}");
        // Without a name, the request would reach the whole collection.
        if ["", ".", ".."].contains(&target.name.as_str()) {
            return Err(Error::new(action, Cause::Unusable("that is not a name".to_owned())));
        }
        let kind = self.kind(&target.api_version, &target.kind).await;
        let kind = kind.map_err(|error| Error { action: action.clone(), ..error })?;
        let collection = collection(&kind, target.namespace.as_deref().or(Some("default")));
        Ok(Request::new(
            action,
            method,
            with_query(&format!("{collection}/{}{subresource}", escape(&target.name)), query),
        ))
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

fn collection(kind: &Kind, namespace: Option<&str>) -> String {
    let root = discovery::root(&kind.api_version);
    match namespace.filter(|_| kind.namespaced) {
        Some(namespace) => format!("{root}/namespaces/{}/{}", escape(namespace), kind.plural),
        None => format!("{root}/{}", kind.plural),
    }
}

fn escape(segment: &str) -> String {
    url::form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20")
}

fn with_query(path: &str, query: &[(&str, &str)]) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

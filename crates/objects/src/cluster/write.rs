//! Writes and deletes objects.

use std::collections::BTreeSet;

use json_patch::{AddOperation, PatchOperation, RemoveOperation, TestOperation, jsonptr::PointerBuf};
use kube::core::{
    params::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    request::Error::{BuildRequest, SerializeBody},
};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{Built, Cluster, Error, Request};
use crate::{Object, ObjectRef, folding::unfold, owned::only_over, yaml::as_json};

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

    fn params<T: Serialize>(self, patch: &Patch<T>) -> PatchParams {
        let force = self.force && matches!(patch, Patch::Apply(_));
        PatchParams { force, dry_run: self.dry_run, ..PatchParams::apply(self.manager) }.validation_strict()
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
    /// Applies an object server-side, and returns what was stored.
    pub async fn apply(&self, object: &Object, how: Apply<'_>) -> Result<Object, Error> {
        let build = |kind: kube::core::Request| {
            // The server reads this body as YAML, which needs more escapes than JSON.
            let patch = Patch::Apply(RawValue::from_string(as_json(object.unfolded().json())).map_err(SerializeBody)?);
            kind.patch(object.name(), &how.params(&patch), &patch)
        };
        self.write(self.request("apply", &object.reference(), build).await?, object).await
    }

    /// Replaces the whole status of an object that was read, and of no later one of the same name.
    ///
    /// This is no server-side apply, which turns a map that it empties into a null that the server then refuses.
    pub async fn replace_status(&self, read: &Object, status: &Value, how: Apply<'_>) -> Result<Object, Error> {
        let is_same = TestOperation { path: PointerBuf::from_tokens(["metadata", "uid"]), value: read.uid().into() };
        let patch = json_patch(vec![PatchOperation::Test(is_same), add(&["status"], status.clone())]);
        self.write(self.patch(&read.reference(), "/status", &patch, how).await?, read).await
    }

    /// Creates an object that must not exist.
    pub async fn create(&self, object: &Object, how: Apply<'_>) -> Result<Object, Error> {
        let params = PostParams { dry_run: how.dry_run, field_manager: Some(how.manager.to_owned()) };
        let build =
            |kind: kube::core::Request| strictly(kind.create(&params, as_json(object.unfolded().json()).into())?);
        self.write(self.request("create", &object.reference(), build).await?, object).await
    }

    /// Like [`Self::create`], as a server-side apply. If the object exists, the error is a stale one.
    ///
    /// For five seconds after a CRD is established, the server holds each create of its kind for two, and no apply.
    pub async fn apply_new(&self, object: Object, how: Apply<'_>) -> Result<Object, Error> {
        self.apply(&only_over(object, None), how).await
    }

    /// Sends a JSON merge patch to an object, or to a subresource such as `/status`.
    pub async fn merge(
        &self,
        target: &ObjectRef,
        subresource: &str,
        patch: &Value,
        how: Apply<'_>,
    ) -> Result<Object, Error> {
        let mut about = Object::new(target);
        for field in ["data", "stringData"] {
            about.json_mut()[field] = patch[field].clone();
        }
        let patch = if about.is("apiextensions.k8s.io", "CustomResourceDefinition") { &unfold(patch) } else { patch };
        self.write(self.patch(target, subresource, &Patch::Merge(patch), how).await?, &about).await
    }

    /// Turns `old` into `new`, `managedFields` included, unless it has changed since it was read.
    ///
    /// This is a PUT that needs only the right to patch.
    pub async fn swap(&self, old: &Object, new: &Object, how: Apply<'_>) -> Result<Object, Error> {
        let (before, after) = (old.unfolded(), new.unfolded());
        let (before, after) = (before.json(), after.json());
        let names: BTreeSet<_> =
            [before, after].iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys()).collect();
        // No operation here can fail, so a stale resource version always gets a clear 409.
        let mut operations = Vec::new();
        for name in names.into_iter().filter(|name| *name == "metadata" || before.get(name) != after.get(name)) {
            operations.push(add(&[name], after.get(name).cloned().unwrap_or_else(|| json!({}))));
            if after.get(name).is_none() {
                operations.push(PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens([name]) }));
            }
        }
        operations.push(add(&["metadata", "resourceVersion"], old.resource_version().into()));
        let written = self.write(self.patch(&old.reference(), "", &json_patch(operations), how).await?, new).await;
        written.map_err(|error| Error { cause: error.cause.tidy(Some(old)), ..error })
    }

    /// Starts to delete an object and its dependents. Returns whether it may still be there.
    pub async fn delete(&self, target: &ObjectRef, precondition: Precondition<'_>) -> Result<bool, Error> {
        let (uid, resource_version) = match precondition {
            Precondition::None => (None, None),
            Precondition::SameObject(read) => (Some(read.uid().into()), None),
            Precondition::Unchanged(read) => (Some(read.uid().into()), Some(read.resource_version().into())),
        };
        let params = DeleteParams::background().preconditions(Preconditions { resource_version, uid });
        let delete = || async {
            self.send::<Value>(self.request("delete", target, |kind| kind.delete(&target.name, &params)).await?).await
        };
        match self.unless_absent(target.into(), delete).await {
            Err(error) if error.is_stale() && matches!(precondition, Precondition::SameObject(_)) => Ok(false),
            // The server answers with a Status once the object is gone, and else with the object.
            answer => Ok(answer?.is_some_and(|answer| answer["kind"] != "Status")),
        }
    }

    /// Has the server check a deletion, and deletes nothing.
    pub async fn check_delete(&self, target: &ObjectRef) -> Result<(), Error> {
        let params = DeleteParams::default().dry_run();
        self.send_raw(&self.request("delete", target, |kind| kind.delete(&target.name, &params)).await?).await.map(drop)
    }

    /// Has the server issue a token for a ServiceAccount.
    pub async fn request_token(&self, account: &ObjectRef, spec: &Value) -> Result<Value, Error> {
        let body =
            json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec }).to_string();
        let build = |kind: kube::core::Request| {
            kind.create_subresource("token", &account.name, &PostParams::default(), body.into())
        };
        self.send(self.request("request a token for", account, build).await?).await
    }

    async fn patch<T: Serialize + Sync>(
        &self,
        target: &ObjectRef,
        subresource: &str,
        patch: &Patch<T>,
        how: Apply<'_>,
    ) -> Result<Request<'static>, Error> {
        let build = |kind: kube::core::Request| match subresource.strip_prefix('/') {
            Some(subresource) => kind.patch_subresource(subresource, &target.name, &how.params(patch), patch),
            None => kind.patch(&target.name, &how.params(patch), patch),
        };
        self.request("patch", target, build).await
    }

    async fn write(&self, request: Request<'_>, about: &Object) -> Result<Object, Error> {
        let written = self.send(Request { about: Some(about), ..request }).await.map(|it| self.receive(it));
        if written.as_ref().is_err_and(Error::is_not_found) {
            self.forget_kinds(about.api_version()).await;
        }
        written
    }
}

fn json_patch(operations: Vec<PatchOperation>) -> Patch<()> {
    Patch::Json(json_patch::Patch(operations))
}

fn add(path: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
}

/// [`PostParams`] has no field for this.
fn strictly(mut create: http::Request<Vec<u8>>) -> Built {
    let uri = http::Uri::try_from(format!("{}&fieldValidation=Strict", create.uri()));
    *create.uri_mut() = uri.map_err(|error| BuildRequest(error.into()))?;
    Ok(create)
}

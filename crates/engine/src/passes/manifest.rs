//! An object, and where it is written.

use std::{
    fmt::Display,
    sync::{Arc, OnceLock},
};

use kubesync_api::{keys::MANAGED, sync::ErrorResource};
use kubesync_objects::{Object, yaml};

use super::{Code, Fault, Place, Scope, kinds::Kind};
use crate::problem::resource;

/// One document of a file.
#[derive(Debug)]
pub struct Document {
    /// The file, from the top of the source.
    pub path: String,
    /// The file, from the sync's folder.
    pub inner_path: String,
    /// How many lines of the file come before it.
    pub lines_before: u64,
    pub text: String,
    /// Only faults need these, so they are found late.
    pub lines: OnceLock<Option<yaml::Lines>>,
}

/// A document, or an item of a list in it.
#[derive(Clone, Debug)]
pub struct Origin {
    pub document: Arc<Document>,
    /// The fields that lead to the item.
    pub item: Vec<String>,
}

impl Origin {
    /// The line of a field, or of what comes nearest to it.
    pub fn line(&self, field: &[&str]) -> u64 {
        let path: Vec<_> = self.item.iter().map(String::as_str).chain(field.iter().copied()).collect();
        let Document { lines_before, text, lines, .. } = &*self.document;
        lines_before + lines.get_or_init(|| yaml::Lines::of(text)).as_ref().map_or(1, |lines| lines.at(&path))
    }
}

/// An object as a file declares it.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// The object.
    pub object: Object,
    pub(super) origin: Origin,
    /// None until scopes are assigned, and for a kind that nothing defines.
    pub(super) scope: Option<Scope>,
}

impl Manifest {
    /// Its file, from the top of the source.
    pub fn path(&self) -> &str {
        &self.origin.document.path
    }

    /// Where the object has this field, such as `["metadata", "name"]`.
    pub fn place(&self, field: &[&str]) -> Place {
        let resource = ErrorResource { source_path: self.path().to_owned(), ..resource(&self.object) };
        Place { resource, line: Some(self.origin.line(field)) }
    }

    /// Whether the way it is written shows that its kind is namespaced.
    pub fn looks_namespaced(&self) -> bool {
        self.object.namespace().is_some() || self.object.annotation(super::kinds::BY_NAMESPACE_SELECTOR).is_some()
    }

    pub(super) fn fault(&self, code: Code, field: &[&str], message: impl Display) -> Fault {
        Fault { code, message: message.to_string(), places: vec![self.place(field)] }
    }

    pub(super) fn annotation_fault(&self, code: Code, key: &str, message: impl Display) -> Fault {
        self.fault(code, &["metadata", "annotations", key], message)
    }

    pub(super) fn copy_to(&self, namespace: &str) -> Self {
        let mut copy = self.clone();
        copy.object.set_namespace(Some(namespace));
        copy
    }

    /// Whether it has that kind, in any version.
    pub(super) fn is(&self, kind: Kind) -> bool {
        self.object.is(kind.group, kind.name)
    }

    /// Whether it has that kind in the version that Config Sync understands. Any other is an ordinary object.
    pub(super) fn is_exactly(&self, kind: Kind) -> bool {
        self.is(kind) && self.version() == kind.version
    }

    pub(super) fn version(&self) -> &str {
        self.object.api_version().rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn is_unmanaged(&self) -> bool {
        self.object.annotation(MANAGED) == Some("disabled")
    }

    pub(super) fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.object.json()["metadata"]["labels"].as_object().into_iter().flatten().map(|(key, _)| key.as_str())
    }

    /// Its file, from the sync's folder.
    pub(super) fn inner_path(&self) -> &str {
        &self.origin.document.inner_path
    }

    /// Its folder, from the sync's.
    pub(super) fn folder(&self) -> &str {
        self.inner_path().rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub(super) fn folder_name(&self) -> &str {
        self.folder().rsplit('/').next().unwrap_or_default()
    }

    /// The first part of its path from the sync's folder.
    pub fn top_folder(&self) -> &str {
        self.inner_path().split('/').next().unwrap_or_default()
    }
}

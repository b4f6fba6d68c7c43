//! What a commit declares.

use std::collections::{BTreeSet, HashSet};

use kubesync_api::{
    keys::SYSTEM_NAMESPACE,
    sync::{SourceFormat, SyncError},
};
use kubesync_objects::{Object, ObjectId, ObjectRef};

use super::{Code, Fault, Manifest, Target, kinds::NAMESPACE};
use crate::marks;

/// What a commit declares.
#[derive(Debug, Default)]
pub struct Plan {
    /// The objects to apply, each with its namespace and its file.
    pub objects: Vec<Object>,
    /// The objects to let go of without deleting them.
    pub unmanaged: HashSet<ObjectId>,
    /// An error for each object of an unknown kind. Those hold back no others.
    pub unknown: Vec<SyncError>,
    /// Whether it depends on the cluster's Namespaces, as a dynamic selector makes it.
    pub dynamic: bool,
    /// The objects that are not applied: those of unknown kinds, and the unmanaged ones.
    pub withheld: Vec<Object>,
    /// The namespaces that objects are in and that the source does not declare, if the sync may create them.
    implicit: BTreeSet<String>,
}

impl Plan {
    pub(super) fn new(placed: Vec<Manifest>, unknown: Vec<Fault>, target: &Target, dynamic: bool) -> Self {
        let mut plan = Self { unknown: unknown.into_iter().map(Into::into).collect(), dynamic, ..Self::default() };
        if target.format == SourceFormat::Unstructured && target.own_namespace().is_none() {
            let declared = placed.iter().filter(|it| it.is(NAMESPACE)).map(|it| it.object.name());
            let declared: HashSet<_> = declared.chain([SYSTEM_NAMESPACE]).collect();
            let used = placed.iter().filter_map(|it| it.object.namespace());
            plan.implicit = used.filter(|name| !declared.contains(name)).map(str::to_owned).collect();
        }
        for manifest in placed {
            let (path, is_unmanaged) = (manifest.path().to_owned(), manifest.is_unmanaged());
            let Manifest { mut object, scope, .. } = manifest;
            object.set_annotation(marks::SOURCE_PATH, path);
            // A Secret that cannot be folded is sent as it is, for the server to refuse.
            let mut folded = object.is_secret().then(|| object.clone());
            let object = folded.take_if(|secret| secret.fold_string_data().is_ok()).unwrap_or(object);
            plan.unmanaged.extend((is_unmanaged && scope.is_some()).then(|| object.id()));
            if is_unmanaged || scope.is_none() { &mut plan.withheld } else { &mut plan.objects }.push(object);
        }
        plan
    }

    /// How many objects Config Sync counts as declared.
    pub fn declared(&self) -> usize {
        self.objects.len() + self.unmanaged.len()
    }

    /// The Namespaces that its objects are in and that it does not declare, as they would be created.
    pub fn implicit_namespaces(&self) -> Vec<Object> {
        let implicit = self.implicit.iter().map(|name| {
            let mut namespace = Object::new(&ObjectRef::new("v1", "Namespace", None, name));
            namespace.set_annotation(marks::DETACH.0, marks::DETACH.1);
            namespace
        });
        implicit.collect()
    }

    /// Refuses to go from several Namespaces to none, which is more often an accident than a wish.
    pub fn guard_namespaces(&self, previous: &[Object]) -> Result<(), SyncError> {
        let before: Vec<_> = namespaces(previous).collect();
        if before.len() < 2 || namespaces(&self.objects).chain(namespaces(&self.withheld)).next().is_some() {
            return Ok(());
        }
        Err(Code::RemovesAllNamespaces.error(format_args!(
            "the commit would delete every Namespace ({}); if that is meant, first commit a state that keeps one",
            before.join(", ")
        )))
    }
}

fn namespaces(objects: &[Object]) -> impl Iterator<Item = &str> {
    objects.iter().filter(|object| object.is("", "Namespace")).map(Object::name)
}

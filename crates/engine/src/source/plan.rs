//! Decides what a commit declares, or why nothing of it may be applied.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kubesync_api::{
    keys::{MANAGED, SYSTEM_NAMESPACE},
    sync::{SyncError, SyncId, SyncKind},
};
use kubesync_objects::{Object, ObjectId, ObjectRef};

use super::{check::broken_rules, read::Manifest};
use crate::{
    marks,
    problem::{Code, resource},
};

/// Whether each kind that the cluster serves is namespaced, by group and kind.
pub type Scopes = HashMap<(String, String), bool>;

/// What a commit declares.
#[derive(Debug, Default)]
pub struct Plan {
    /// The objects to apply, each with its namespace and its file.
    pub objects: Vec<Object>,
    /// The objects to let go of without deleting them.
    pub unmanaged: HashSet<ObjectId>,
    /// An error for each object of an unknown kind. Those hold back no others.
    pub unknown: Vec<SyncError>,
}

impl Plan {
    /// Checks the manifests. `previous` are the objects that this reconciler last applied.
    pub fn new(
        manifests: Vec<Manifest>,
        sync: &SyncId,
        served: &Scopes,
        previous: &[Object],
    ) -> Result<Self, Vec<SyncError>> {
        let defined: Scopes = manifests.iter().filter_map(|manifest| defined_scope(&manifest.object)).collect();
        let once_defined: Scopes = previous.iter().filter_map(defined_scope).collect();
        let (mut plan, mut errors) = (Self::default(), Vec::new());
        for Manifest { path, mut object } in manifests {
            let mut broken = broken_rules(&object, sync);
            object.set_annotation(marks::SOURCE_PATH, path);
            broken.extend(object.fold_string_data().err().map(|error| (Code::Unreadable, error.to_string())));
            let kind = (object.group().to_owned(), object.kind().to_owned());
            if once_defined.contains_key(&kind) && !defined.contains_key(&kind) {
                let message = "its CRD has left the source: remove both in one commit, or restore the CRD";
                broken.push((Code::CrdRemovedFirst, message.to_owned()));
            }
            let namespaced = defined.get(&kind).or(served.get(&kind));
            broken.extend(namespaced.and_then(|namespaced| place(&mut object, *namespaced, sync).err()));
            errors.extend(broken.into_iter().map(|(code, message)| code.about(&object, message)));

            if namespaced.is_none() {
                let message =
                    format!("neither the cluster nor the source has a CRD for {} in {}", kind.1, object.api_version());
                plan.unknown.push(Code::UnknownKind.about(&object, message));
            } else {
                plan.objects.push(object);
            }
        }
        errors.extend(duplicates(&plan.objects));
        let unmanaged = plan.objects.extract_if(.., |object| object.annotation(MANAGED).is_some());
        plan.unmanaged = unmanaged.map(|object| object.id()).collect();
        if errors.is_empty() { Ok(plan) } else { Err(errors) }
    }

    /// The Namespaces that its objects are in and that it does not declare, as they would be created.
    pub fn implicit_namespaces(&self) -> Vec<Object> {
        let declared: HashSet<_> = namespaces(&self.objects).chain([SYSTEM_NAMESPACE]).collect();
        let used: BTreeSet<_> = self.objects.iter().filter_map(Object::namespace).collect();
        let implicit = used.into_iter().filter(|name| !declared.contains(name)).map(|name| {
            let mut namespace = Object::new(&ObjectRef::new("v1", "Namespace", None, name));
            namespace.set_annotation(marks::DETACH.0, marks::DETACH.1);
            namespace
        });
        implicit.filter(|namespace| !self.unmanaged.contains(&namespace.id())).collect()
    }

    /// Refuses to go from several Namespaces to none, which is more often an accident than a wish.
    pub fn guard_namespaces(&self, previous: &[Object]) -> Result<(), SyncError> {
        let before: Vec<_> = namespaces(previous).collect();
        if before.len() < 2 || namespaces(&self.objects).next().is_some() {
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

fn defined_scope(crd: &Object) -> Option<((String, String), bool)> {
    let (group, kind) = crd.defined_kind()?;
    Some(((group.to_owned(), kind.to_owned()), crd.json()["spec"]["scope"] != "Cluster"))
}

/// Gives the object the namespace that it will have.
fn place(object: &mut Object, namespaced: bool, sync: &SyncId) -> Result<(), (Code, String)> {
    let own = &sync.namespace;
    match (sync.kind, namespaced, object.namespace()) {
        (SyncKind::RootSync, false, Some(_)) => {
            return Err((
                Code::NamespaceOnClusterScoped,
                "a cluster-scoped object must not name a namespace".to_owned(),
            ));
        }
        (SyncKind::RepoSync, false, _) => {
            return Err((Code::OutOfScope, "a RepoSync cannot declare a cluster-scoped object".to_owned()));
        }
        (SyncKind::RepoSync, true, Some(other)) if other != own => {
            return Err((Code::OutOfScope, format!("this RepoSync may declare objects only in the namespace {own}")));
        }
        (SyncKind::RootSync, true, None) => object.set_namespace(Some("default")),
        (SyncKind::RepoSync, true, None) => object.set_namespace(Some(own)),
        _ => {}
    }
    Ok(())
}

fn duplicates(objects: &[Object]) -> Vec<SyncError> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        by_id.entry(object.id()).or_default().push(object);
    }
    let error = |(id, copies): (ObjectId, Vec<&Object>)| SyncError {
        error_resources: copies.iter().copied().map(resource).collect(),
        ..Code::Duplicate.error(format_args!("{id} is declared {} times", copies.len()))
    };
    by_id.into_iter().filter(|(_, copies)| copies.len() > 1).map(error).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: d}, \
                       spec: {group: acme.com, names: {kind: Anvil}}}";
    const ANVIL: &str = "{apiVersion: acme.com/v1, kind: Anvil, metadata: {name: a}}";

    fn core(kind: &str, metadata: &str) -> String {
        format!("{{apiVersion: v1, kind: {kind}, metadata: {{{metadata}}}}}")
    }

    fn plan(sync: &SyncId, documents: &[&str], previous: &[Object]) -> Result<Plan, Vec<String>> {
        let served = [
            ("", "ConfigMap", true),
            ("", "Namespace", false),
            ("apiextensions.k8s.io", "CustomResourceDefinition", false),
        ];
        let served = served.map(|(group, kind, namespaced)| ((group.to_owned(), kind.to_owned()), namespaced)).into();
        let manifests = crate::source::read::parse("all.yaml", &documents.join("\n---\n")).unwrap();
        Plan::new(manifests, sync, &served, previous).map_err(|errors| errors.into_iter().map(|it| it.code).collect())
    }

    fn root() -> SyncId {
        SyncId::root("root-sync")
    }

    #[rstest]
    #[case(root(), core("Namespace", "name: a, namespace: b"), "1052")]
    #[case(root(), core("ConfigMap", "name: c, namespace: default"), "1029")]
    #[case(SyncId::repo("team", "r"), core("Namespace", "name: a"), "1058")]
    #[case(SyncId::repo("team", "r"), core("ConfigMap", "name: a, namespace: other"), "1058")]
    fn a_misplaced_or_repeated_object_blocks_the_commit(
        #[case] sync: SyncId,
        #[case] text: String,
        #[case] code: &str,
    ) {
        assert_eq!(plan(&sync, &[&core("ConfigMap", "name: c"), &text], &[]).unwrap_err(), [code]);
    }

    #[test]
    fn a_kind_without_a_crd_blocks_only_if_the_crd_has_just_left() {
        let unknown = plan(&root(), &[ANVIL, &core("ConfigMap", "name: c")], &[]).unwrap();
        assert_eq!((unknown.objects.len(), unknown.unknown.len()), (1, 1));
        let both = plan(&root(), &[ANVIL, CRD], &[]).unwrap();
        assert_eq!(plan(&root(), &[ANVIL], &both.objects).unwrap_err(), ["1047"]);
    }

    #[test]
    fn only_the_step_from_several_namespaces_to_none_is_refused() {
        let [a, b] = ["name: a", "name: b"].map(|metadata| core("Namespace", metadata));
        let [two, one] = [&[&*a, &*b][..], &[&*a]].map(|documents| plan(&root(), documents, &[]).unwrap());
        assert!(Plan::default().guard_namespaces(&two.objects).is_err());
        assert!(one.guard_namespaces(&two.objects).is_ok() && Plan::default().guard_namespaces(&one.objects).is_ok());
    }
}

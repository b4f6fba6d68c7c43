//! What all resources of one plan declare and delete.
//!
//! Terraform applies resources in any order, and tells none of another. So one could delete what another declares, and
//! each would report success. All are planned by one process though, and whichever of the two comes second is refused.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use kubesync_objects::{Object, ObjectId, contents::Container, owned::is_precious};
use kubesync_plugin::{Diagnostic, Result};

use crate::{
    Call,
    common::Common,
    explain::{DESTROY_ANYWAY, HAND_OVER, list},
};

/// How a resource comes to declare an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declaration {
    /// The resource is in the state.
    Kept,
    /// The same, and it has `adopt`, so it takes the object back from anyone.
    Guarded,
    /// The resource is new.
    Created,
    /// The resource is new, and would take the object for one that a killed apply left.
    TakenUp,
    /// The resource takes it from another, by `adopt` or by an import.
    Adopted,
    /// The resource has lost it, and takes it back by `adopt`.
    Retaken,
}

impl Declaration {
    pub fn holding(adopt: bool) -> Self {
        if adopt { Self::Guarded } else { Self::Kept }
    }

    fn takes_over(self) -> bool {
        matches!(self, Self::Adopted | Self::Retaken)
    }
}

/// How a resource comes to delete an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It leaves a bundle, and the plan shows no destroy.
    Pruned { allow_replace: bool },
    /// The plan shows a destroy or a replacement of its resource.
    Destroyed,
    /// The resource that deletes it makes it anew.
    Remade,
    /// It is in a bundle whose new manifests are not known yet.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Deletion {
    id: ObjectId,
    container: Option<Container>,
    holds_data: bool,
    fate: Fate,
}

impl Deletion {
    pub fn of(object: &Object, fate: Fate) -> Self {
        let holds_data = is_precious(object) || object.is_secret();
        Self { id: object.id(), container: Container::of(object), holds_data, fate }
    }
}

/// One resource's part of a plan.
#[derive(Debug, Default)]
pub struct Intent {
    pub declares: Vec<(ObjectId, Declaration)>,
    /// It declares more, which is not known until the apply.
    pub is_partial: bool,
    pub deletes: Vec<Deletion>,
    /// What it lets go of, and leaves in the cluster.
    pub keeps: Vec<ObjectId>,
}

impl Intent {
    pub fn declaring(objects: impl IntoIterator<Item = ObjectId>, how: Declaration) -> Self {
        Self { declares: objects.into_iter().map(|id| (id, how)).collect(), ..Self::default() }
    }

    /// Adds it to the plan, unless it is at odds with another resource's.
    pub fn register(self, common: &Common, call: &mut Call) -> Result<()> {
        if common.cluster.is_unknown() {
            return Ok(());
        }
        let provider = call.provider()?;
        let mut clusters = provider.intents.0.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = clusters.entry(common.cluster.get().cloned()).or_default();
        let lost = plan.kept_in_vain(&self);
        if !lost.is_empty() {
            let detail = format!("Their Namespace or their CRD is deleted. Keep that too:\n{}", list(lost.iter()));
            call.warn("Objects that are to be kept will be deleted", detail);
        }
        for pruned in plan.add(self).map_err(Conflict::explain)? {
            call.warn("A pruned object may be declared elsewhere", may_have_moved(&pruned));
        }
        Ok(())
    }
}

/// The intents so far, by the label of their cluster.
#[derive(Default)]
pub struct Intents(Mutex<HashMap<Option<String>, Plan>>);

impl Intents {
    /// Whether a resource declares the object in this way.
    pub fn has(&self, common: &Common, object: &ObjectId, how: Declaration) -> bool {
        let clusters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = clusters.get(&common.cluster.get().cloned());
        plan.is_some_and(|plan| plan.declarations(object).any(|it| it.how == how))
    }

    /// Whether a resource takes the object over, other than the bundle that has this inventory.
    pub fn is_adopted_from(&self, common: &Common, inventory: &ObjectId, object: &ObjectId) -> bool {
        let clusters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(plan) = clusters.get(&common.cluster.get().cloned()) else { return false };
        let is_another = |it: &Declared| plan.declarations(inventory).all(|own| own.resource != it.resource);
        plan.declarations(object).any(|it| it.how.takes_over() && is_another(it))
    }
}

/// An object without its namespace, which a manifest may leave out, or give to a cluster-scoped kind.
type Name = (String, String, String);

fn name(id: &ObjectId) -> Name {
    (id.group.clone(), id.kind.clone(), id.name.clone())
}

#[derive(Clone, Debug)]
struct Declared {
    id: ObjectId,
    how: Declaration,
    /// Which call to [`Plan::add`] it came from.
    resource: usize,
}

impl Declared {
    /// Whether it is the object with that name in that namespace, which is none only for a cluster-scoped one.
    fn is_in(&self, namespace: Option<&str>) -> bool {
        namespace.is_none_or(|namespace| namespace == self.id.namespace.as_deref().unwrap_or("default"))
    }
}

#[derive(Debug, Default)]
struct Plan {
    resources: usize,
    is_partial: bool,
    declared: HashMap<Name, Vec<Declared>>,
    deleted: HashMap<Name, Vec<Deletion>>,
    /// The Namespaces and CRDs among the deleted.
    containers: Vec<Deletion>,
    kept: Vec<ObjectId>,
}

#[derive(Debug, PartialEq, Eq)]
enum Conflict {
    Moved(ObjectId),
    Twice(ObjectId),
    Contested(ObjectId),
    Inside { container: ObjectId, content: ObjectId },
    MayHaveMoved(ObjectId),
}

impl Plan {
    /// Those of an object whose namespace is spelt out.
    fn declarations(&self, object: &ObjectId) -> impl Iterator<Item = &Declared> {
        self.declared.get(&name(object)).into_iter().flatten().filter(|it| it.is_in(object.namespace.as_deref()))
    }

    /// The objects that one resource keeps and that go with a container of another's, where this is one of the two.
    fn kept_in_vain(&self, intent: &Intent) -> Vec<ObjectId> {
        let inside = |kept: &[ObjectId], deletions: &[Deletion]| {
            let certain = deletions.iter().filter(|it| it.fate != Fate::Unknown);
            let containers: Vec<_> = certain.filter_map(|it| it.container.as_ref()).collect();
            kept.iter().filter(|id| containers.iter().any(|it| it.contains(id))).cloned().collect::<Vec<_>>()
        };
        [inside(&intent.keeps, &self.containers), inside(&self.kept, &intent.deletes)].concat()
    }

    /// Returns the pruned objects that another resource may turn out to declare, and that hold no data.
    fn add(&mut self, intent: Intent) -> Result<Vec<ObjectId>, Box<Conflict>> {
        self.resources += 1;
        let resource = self.resources;
        let declares: Vec<_> = intent.declares.into_iter().map(|(id, how)| Declared { id, how, resource }).collect();
        for declared in &declares {
            self.declared.entry(name(&declared.id)).or_default().push(declared.clone());
        }
        for declared in &declares {
            let namesakes = self.declared[&name(&declared.id)].iter().filter(|other| other.resource != resource);
            if namesakes.into_iter().any(|other| takes_up(declared, other) || takes_up(other, declared)) {
                return Err(Conflict::Twice(declared.id.clone()).into());
            }
            if self.is_contested(&declared.id) {
                return Err(Conflict::Contested(declared.id.clone()).into());
            }
            let deletions = self.deleted.get(&name(&declared.id)).into_iter().flatten().chain(&self.containers);
            deletions.into_iter().try_for_each(|deletion| self.allows(deletion, declared))?;
        }
        for deletion in &intent.deletes {
            let concerned: Vec<_> = match deletion.container {
                Some(_) => self.declared.values().flatten().collect(),
                None => self.declarations(&deletion.id).collect(),
            };
            let mut others = concerned.into_iter().filter(|declared| declared.resource != resource);
            others.try_for_each(|declared| self.allows(deletion, declared))?;
        }

        let earlier = self.deleted.values().flatten().filter(|_| intent.is_partial && !self.is_partial);
        let mut doubtful = Vec::new();
        for deletion in earlier.chain(intent.deletes.iter().filter(|_| self.is_partial)) {
            match deletion.fate {
                Fate::Pruned { allow_replace: false } if deletion.holds_data => {
                    return Err(Conflict::MayHaveMoved(deletion.id.clone()).into());
                }
                Fate::Pruned { .. } => doubtful.push(deletion.id.clone()),
                _ => {}
            }
        }
        self.is_partial |= intent.is_partial;
        self.kept.extend(intent.keeps);
        for deletion in intent.deletes {
            self.containers.extend(deletion.container.is_some().then(|| deletion.clone()));
            self.deleted.entry(name(&deletion.id)).or_default().push(deletion);
        }
        Ok(doubtful)
    }

    /// Whether two resources would take the object from each other at every apply.
    fn is_contested(&self, object: &ObjectId) -> bool {
        let namesakes = self.declared.get(&name(object)).into_iter().flatten();
        namesakes.filter(|it| it.how == Declaration::Retaken).any(|taker| {
            let all = || self.declarations(&taker.id);
            let is_taking = |resource| all().any(|it| it.resource == resource && it.how.takes_over());
            all().any(|holder| holder.how == Declaration::Guarded && !is_taking(holder.resource))
        })
    }

    /// Whether one resource's deletion leaves another resource's object as the plan shows it.
    fn allows(&self, deletion: &Deletion, declared: &Declared) -> Result<(), Box<Conflict>> {
        let (one, other) = (&declared.id, &deletion.id);
        let is_namesake = (&one.name, &one.kind, &one.group) == (&other.name, &other.kind, &other.group);
        if is_namesake && declared.is_in(other.namespace.as_deref()) {
            return match (deletion.fate, declared.how) {
                // This is a resource that was renamed, or replaced. Its create and its destroy look out for each other.
                (Fate::Destroyed, Declaration::Created | Declaration::TakenUp) | (Fate::Remade, _) => Ok(()),
                (Fate::Unknown, how) if !how.takes_over() => Ok(()),
                _ => Err(Conflict::Moved(deletion.id.clone()).into()),
            };
        }
        let is_inside =
            deletion.fate != Fate::Unknown && deletion.container.as_ref().is_some_and(|it| it.contains(&declared.id));
        // A bundle that declares the container too puts both back in their order.
        let brings_container = || self.declarations(&deletion.id).any(|it| it.resource == declared.resource);
        if is_inside && !brings_container() {
            return Err(Conflict::Inside { container: deletion.id.clone(), content: declared.id.clone() }.into());
        }
        Ok(())
    }
}

/// Whether the first would take for a leftover what the second goes on declaring.
fn takes_up(first: &Declared, second: &Declared) -> bool {
    first.how == Declaration::TakenUp
        && matches!(second.how, Declaration::Kept | Declaration::Guarded | Declaration::TakenUp)
        && second.is_in(first.id.namespace.as_deref())
}

fn may_have_moved(pruned: &ObjectId) -> String {
    format!(
        "{pruned} leaves a bundle, and another resource's manifests are not known until the apply. If it has moved there, it will be deleted and made anew."
    )
}

impl Conflict {
    #[expect(clippy::boxed_local, reason = "it is the error of a result")]
    fn explain(self: Box<Self>) -> Diagnostic {
        match *self {
            Self::Moved(object) => Diagnostic::error(
                "The move would delete the object",
                format!("one resource would delete {object}, and another declares it. Nothing has been deleted."),
            )
            .and(HAND_OVER)
            .and("To take back a move after its first step, take both steps the other way, with `adopt` only on the old place."),
            Self::Contested(object) => Diagnostic::error(
                "The object is declared twice",
                format!("two resources declare {object} and set `adopt`, so each apply would take it from one to the other."),
            )
            .and("Remove it from one of them. If you are moving it, keep `adopt` only on the new place, and apply before you remove it from the old."),
            Self::Twice(object) => Diagnostic::error(
                "The object is declared twice",
                format!("another resource manages {object}, and this configuration goes on declaring it there."),
            )
            .and(HAND_OVER),
            Self::Inside { container, content } => Diagnostic::error(
                "The plan would delete an object that is still declared",
                format!("one resource would delete {container}, and that would also delete {content}, which another declares."),
            )
            .and(format!("If both are to go, remove {content} from the configuration too. {HAND_OVER}")),
            Self::MayHaveMoved(pruned) => Diagnostic::error("A pruned object may be declared elsewhere", may_have_moved(&pruned))
                .and("Make the two changes in separate applies. If it has not moved, you can also set `allow_replace = true` on its bundle.")
                .and(HAND_OVER),
        }
        .and(DESTROY_ANYWAY)
    }
}

#[cfg(test)]
mod tests {
    use kubesync_objects::ObjectRef;
    use rstest::rstest;

    use super::{Declaration::*, *};

    const PRUNED: Fate = Fate::Pruned { allow_replace: false };

    /// `Kind/name` or `Kind/namespace/name`.
    fn object(text: &str) -> Object {
        match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => Object::new(&ObjectRef::new("v1", kind, None, name)),
            [kind, namespace, name] => Object::new(&ObjectRef::new("v1", kind, Some(namespace), name)),
            _ => panic!("bad name {text}"),
        }
    }

    fn declaring(objects: &str, how: Declaration) -> Intent {
        Intent::declaring(objects.split(' ').map(|text| object(text).id()), how)
    }

    fn deleting(text: &str, fate: Fate) -> Intent {
        Intent { deletes: vec![Deletion::of(&object(text), fate)], ..Intent::default() }
    }

    fn partial() -> Intent {
        Intent { is_partial: true, ..Intent::default() }
    }

    #[rstest]
    #[case::pruned(|| [deleting("Secret/a/s", PRUNED), declaring("Secret/a/s", Created)], false)]
    #[case::default_namespace(|| [deleting("Secret/default/s", PRUNED), declaring("Secret/s", Kept)], false)]
    #[case::cluster_scoped(|| [deleting("Node/n", PRUNED), declaring("Node/a/n", Kept)], false)]
    #[case::other_namespace(|| [deleting("Secret/a/s", PRUNED), declaring("Secret/b/s", Kept)], true)]
    #[case::renamed(|| [deleting("Secret/a/s", Fate::Destroyed), declaring("Secret/a/s", TakenUp)], true)]
    #[case::adopted_too_early(|| [deleting("Secret/a/s", Fate::Destroyed), declaring("Secret/a/s", Adopted)], false)]
    #[case::first_step(|| [declaring("Secret/a/s", Kept), declaring("Secret/a/s", Adopted)], true)]
    #[case::first_step_from_an_adopter(|| [declaring("Secret/a/s", Guarded), declaring("Secret/a/s", Adopted)], true)]
    #[case::taken_back(|| [declaring("Secret/a/s", Kept), declaring("Secret/a/s", Retaken)], true)]
    #[case::both_adopt(|| [declaring("Secret/a/s", Guarded), declaring("Secret/a/s", Retaken)], false)]
    #[case::twice(|| [declaring("Secret/a/s", Kept), declaring("Secret/a/s", TakenUp)], false)]
    #[case::inside(|| [deleting("Namespace/a", Fate::Remade), declaring("Secret/a/s", Kept)], false)]
    #[case::with_container(|| [deleting("Namespace/a", Fate::Destroyed), declaring("Secret/a/s Namespace/a", Created)], true)]
    #[case::unknown_source(|| [deleting("Secret/a/s", Fate::Unknown), declaring("Secret/a/s", Adopted)], false)]
    #[case::unknown_target(|| [deleting("Secret/a/s", PRUNED), partial()], false)]
    #[case::unknown_target_and_no_data(|| [deleting("Service/a/s", PRUNED), partial()], true)]
    fn two_resources_agree_or_not_in_either_order(#[case] intents: fn() -> [Intent; 2], #[case] agree: bool) {
        let ([first, second], [third, fourth]) = (intents(), intents());
        for pair in [[first, second], [fourth, third]] {
            let mut plan = Plan::default();
            assert_eq!(pair.map(|intent| plan.add(intent).is_ok()), [true, agree]);
        }
    }
}

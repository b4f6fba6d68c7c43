//! The order in which objects are applied, and deleted.

use std::collections::HashMap;

use kubesync_meta::keys::DEPENDS_ON;

use crate::{Object, ObjectId, cluster::is_built_in};

/// Why objects cannot be ordered. The positions are those in the slice that was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The annotation cannot be read.
    #[error(
        "{object}: {reference:?} in {DEPENDS_ON} is neither GROUP/KIND/NAME nor GROUP/namespaces/NAMESPACE/KIND/NAME"
    )]
    Malformed {
        /// The position of the object that has it.
        position: usize,
        /// That object.
        object: String,
        /// The part that cannot be read.
        reference: String,
    },
    /// The dependencies form a cycle.
    #[error("these objects are in a cycle of dependencies, or wait for one: {objects}")]
    Cycle {
        /// The positions of the objects that can never be applied.
        positions: Vec<usize>,
        /// Those objects.
        objects: String,
    },
}

/// Objects, by their positions, in stages. Those of one stage can be written side by side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// The stages, first to last.
    pub stages: Vec<Vec<usize>>,
    /// For each object, those that must be ready before it: its Namespace, its CRD, and what it depends on.
    pub needs: Vec<Vec<usize>>,
    /// Declared dependencies that are not among the objects, and who declares them.
    pub external: Vec<(usize, ObjectId)>,
}

impl Order {
    /// Orders objects whose namespaces are filled in.
    pub fn of(objects: &[Object]) -> Result<Self, Error> {
        Self::with(objects, |_| Vec::new())
    }

    /// The same, where `more` gives further dependencies of the object at a position.
    pub fn with(objects: &[Object], more: impl Fn(usize) -> Vec<ObjectId>) -> Result<Self, Error> {
        let by_id: HashMap<_, _> = objects.iter().map(Object::id).zip(0..).collect();
        let definitions: HashMap<_, _> =
            (0..).zip(objects).filter_map(|(at, it)| Some((it.defined_kind()?, at))).collect();
        let (mut needs, mut external) = (Vec::new(), Vec::new());
        for (position, object) in objects.iter().enumerate() {
            let namespace = object.namespace().and_then(|name| by_id.get(&id("", "Namespace", None, name)));
            let mut needed: Vec<usize> = namespace.into_iter().copied().collect();
            needed.extend(definitions.get(&(object.group(), object.kind())));
            let mut dependencies = more(position);
            for reference in object.annotation(DEPENDS_ON).into_iter().flat_map(|all| all.split(',')).map(str::trim) {
                let malformed =
                    || Error::Malformed { position, object: object.to_string(), reference: reference.to_owned() };
                dependencies.push(parse_reference(reference).ok_or_else(malformed)?);
            }
            for dependency in dependencies {
                match by_id.get(&dependency) {
                    Some(found) => needed.push(*found),
                    None => external.push((position, dependency)),
                }
            }
            needs.push(needed);
        }
        Ok(Self { stages: stages(objects, &needs, earliest_stage)?, needs, external })
    }
}

/// The stages in which objects are deleted, by their positions. Each is gone before the next begins.
pub(crate) fn for_deletion(objects: &[Object]) -> Vec<Vec<usize>> {
    // Someone may have edited the annotations on the cluster; that must not keep the objects there for ever.
    let ordered = Order::of(objects).and_then(|Order { mut needs, .. }| {
        for (position, role) in objects.iter().enumerate().filter(|(_, object)| is_aggregating(object)) {
            needs[position].extend((0..objects.len()).filter(|at| *at != position && aggregates(role, &objects[*at])));
        }
        stages(objects, &dependents(&needs), deletion_stage)
    });
    ordered.or_else(|_| stages(objects, &vec![Vec::new(); objects.len()], deletion_stage)).unwrap_or_default()
}

/// For each object, those that need it.
pub fn dependents(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); needs.len()];
    for (position, needed) in needs.iter().enumerate() {
        for need in needed {
            dependents[*need].push(position);
        }
    }
    dependents
}

fn stages(objects: &[Object], needs: &[Vec<usize>], earliest: fn(&Object) -> usize) -> Result<Vec<Vec<usize>>, Error> {
    let dependents = dependents(needs);
    let mut unmet: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut levels: Vec<_> = objects.iter().map(earliest).collect();
    let mut free: Vec<_> = (0..objects.len()).filter(|position| unmet[*position] == 0).collect();
    while let Some(position) = free.pop() {
        for &dependent in &dependents[position] {
            levels[dependent] = levels[dependent].max(levels[position] + 1);
            unmet[dependent] -= 1;
            free.extend((unmet[dependent] == 0).then_some(dependent));
        }
    }
    let positions: Vec<_> = (0..objects.len()).filter(|position| unmet[*position] > 0).collect();
    if !positions.is_empty() {
        let names: Vec<_> = positions.iter().map(|position| objects[*position].to_string()).collect();
        return Err(Error::Cycle { positions, objects: names.join(", ") });
    }
    let mut stages = vec![Vec::new(); levels.iter().max().map_or(0, |last| last + 1)];
    levels.into_iter().enumerate().for_each(|(position, level)| stages[level].push(position));
    stages.retain(|stage| !stage.is_empty());
    Ok(stages)
}

/// What others refer to goes first. Webhooks go last, or they would turn away what their own servers need.
fn earliest_stage(object: &Object) -> usize {
    match (object.group(), object.kind()) {
        ("", "Namespace") | ("apiextensions.k8s.io", _) => 0,
        ("", "ServiceAccount" | "ConfigMap" | "ResourceQuota" | "LimitRange")
        | ("rbac.authorization.k8s.io", "Role" | "ClusterRole")
        | ("scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) => 1,
        ("", "Secret") | ("rbac.authorization.k8s.io", _) => 2,
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => 4,
        _ => 3,
    }
}

/// Finalizers need their controllers, which need their rights and settings. A webhook must not outlive its server.
fn deletion_stage(object: &Object) -> usize {
    match (object.group(), object.kind()) {
        (group, _) if !is_built_in(group) || is_aggregating(object) => 0,
        ("apiextensions.k8s.io", _) => 1,
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => 2,
        ("", "Service") | ("networking.k8s.io", "Ingress") => 3,
        ("apps" | "batch", _) | ("", "Pod" | "ReplicationController") => 4,
        ("", "PersistentVolumeClaim") => 5,
        ("", "Namespace") => 7,
        _ => 6,
    }
}

/// Such a role must be gone before the roles that it selects. Its controller answers their deletion with an apply,
/// which would bring it back.
fn is_aggregating(object: &Object) -> bool {
    object.is("rbac.authorization.k8s.io", "ClusterRole") && object.json()["aggregationRule"].is_object()
}

fn aggregates(role: &Object, other: &Object) -> bool {
    let selectors = role.json()["aggregationRule"]["clusterRoleSelectors"].as_array().into_iter().flatten();
    let mut selectors = selectors.filter_map(|selector| selector["matchLabels"].as_object());
    other.is(role.group(), role.kind())
        && selectors.any(|labels| labels.iter().all(|(key, value)| other.label(key) == value.as_str()))
}

fn parse_reference(reference: &str) -> Option<ObjectId> {
    match reference.split('/').collect::<Vec<_>>()[..] {
        [group, kind, name] => Some(id(group, kind, None, name)),
        [group, "namespaces", namespace, kind, name] => Some(id(group, kind, Some(namespace), name)),
        _ => None,
    }
}

fn id(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> ObjectId {
    ObjectId {
        group: group.to_owned(),
        kind: kind.to_owned(),
        namespace: namespace.map(str::to_owned),
        name: name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(text: &str) -> Result<Order, Error> {
        Order::of(&crate::yaml::objects(text).unwrap().into_iter().map(|it| it.content).collect::<Vec<_>>())
    }

    fn config_map(name: &str, depends_on: &str) -> String {
        let metadata = format!("{{name: {name}, namespace: a, annotations: {{{DEPENDS_ON}: '{depends_on}'}}}}");
        format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}}}\n")
    }

    #[test]
    fn an_object_follows_its_namespace_its_crd_and_what_it_depends_on() {
        let text = config_map("c", "acme.com/namespaces/a/Anvil/b, /Namespace/elsewhere")
            + "---\n{apiVersion: acme.com/v1, kind: Anvil, metadata: {name: b, namespace: a}}
---\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}
---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: d}, spec: {group: acme.com, names: {kind: Anvil}}}";
        let order = order(&text).unwrap();
        assert_eq!(order.stages, [vec![2, 3], vec![1], vec![0]]);
        assert_eq!(order.needs, [vec![2, 1], vec![2, 3], vec![], vec![]]);
        assert_eq!(order.external, [(0, id("", "Namespace", None, "elsewhere"))]);
    }

    #[test]
    fn a_role_is_deleted_before_those_that_it_aggregates() {
        let role = |name: &str, rest: &str| {
            let metadata = format!("{{name: {name}, labels: {{is: {name}}}}}");
            format!(
                "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {metadata}, {rest}}}\n"
            )
        };
        let of = |name: &str| format!("aggregationRule: {{clusterRoleSelectors: [matchLabels: {{is: {name}}}]}}");
        let text = role("core", "") + &role("inner", &of("core")) + &role("outer", &of("inner"));
        let roles: Vec<_> = crate::yaml::objects(&text).unwrap().into_iter().map(|it| it.content).collect();
        assert_eq!(for_deletion(&roles), [[2], [1], [0]]);
    }

    #[test]
    fn cycles_and_malformed_references_are_errors() {
        let cycle = config_map("x", "/namespaces/a/ConfigMap/z") + &config_map("z", "/namespaces/a/ConfigMap/x");
        assert!(matches!(order(&cycle), Err(Error::Cycle { positions, .. }) if positions == [0, 1]));
        assert!(matches!(order(&config_map("x", "ConfigMap/z")), Err(Error::Malformed { position: 0, .. })));
    }
}

//! Orders the objects of one apply, or says why none of them may be touched.

use std::collections::HashSet;

use kubesync_api::{keys::DEPENDS_ON, sync::SyncError};
use kubesync_objects::{
    Object, ObjectId,
    order::{self, Order},
};

use super::mutation::{self, Substitution};
use crate::{marks, problem::Code};

/// Orders the declared objects and those to prune together, since one may need another.
///
/// `may_lack` says whether the object at a position may depend on one that is not among them.
pub fn order(objects: &[Object], may_lack: impl Fn(usize, &ObjectId) -> bool) -> Result<Order, Vec<SyncError>> {
    let (mut errors, mut sources) = (Vec::new(), Vec::new());
    for object in objects {
        let substitutions = mutation::substitutions(object).unwrap_or_else(|error| {
            errors.push(Code::Apply.about(object, format_args!("{object}: {error}")));
            Vec::new()
        });
        sources.push(substitutions.iter().map(Substitution::source).collect::<Vec<_>>());
        if let Some(twice) = repeated_dependency(object) {
            errors.push(Code::Apply.about(object, format_args!("duplicate dependency: {object} names {twice} twice")));
        }
        if object.label(marks::INVENTORY_ID).is_some() {
            let problem = format!("{object} has the label {}, which only an inventory may have", marks::INVENTORY_ID);
            errors.push(Code::Apply.about(object, problem));
        }
    }
    match Order::with(objects, |position| sources[position].clone()) {
        Ok(order) => {
            let external = order.external.iter().filter(|(position, missing)| !may_lack(*position, missing));
            errors.extend(external.map(|(position, missing)| {
                let object = &objects[*position];
                let problem = format!("external dependency: {object} needs {missing}, which the sync does not manage");
                Code::Apply.about(object, problem)
            }));
            if errors.is_empty() {
                return Ok(order);
            }
        }
        Err(error) => errors.push(match &error {
            order::Error::Malformed { position, .. } => Code::Apply.about(&objects[*position], &error),
            order::Error::Cycle { positions, .. } => {
                Code::Apply.about(&objects[positions[0]], format_args!("cyclic dependency: {error}"))
            }
        }),
    }
    Err(errors)
}

/// The order's stages, with only the positions that are `wanted`.
pub fn stages(order: &Order, wanted: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    order.stages.iter().map(|stage| stage.iter().copied().filter(|position| wanted(*position)).collect()).collect()
}

fn repeated_dependency(object: &Object) -> Option<&str> {
    let mut seen = HashSet::new();
    object.annotation(DEPENDS_ON)?.split(',').map(str::trim).find(|reference| !seen.insert(*reference))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const MUTATION: &str = "config.kubernetes.io/apply-time-mutation";

    fn needs(key: &str, value: &str) -> Result<Vec<usize>, String> {
        let mut objects =
            ["a", "b"].map(|name| Object::new(&kubesync_objects::ObjectRef::new("v1", "ConfigMap", Some("n"), name)));
        objects[0].set_annotation(key, value);
        let order = order(&objects, |_, _| false).map_err(|errors| errors[0].error_message.clone())?;
        Ok(order.needs[0].clone())
    }

    #[test]
    fn the_source_of_a_substitution_is_a_dependency() {
        assert_eq!(
            needs(MUTATION, "- sourceRef: {apiVersion: v1, kind: ConfigMap, namespace: 'n', name: b}"),
            Ok(vec![1])
        );
    }

    #[rstest]
    #[case(MUTATION, "- sourceRef: {kind: ConfigMap, name: b}", "external dependency")]
    #[case(MUTATION, "- sourceRef: {kind: ConfigMap, namespace: 'n', name: a}", "cyclic dependency")]
    #[case(MUTATION, "sourceRef: {}", "not a list of substitutions")]
    #[case(DEPENDS_ON, "/namespaces/n/ConfigMap/b, /namespaces/n/ConfigMap/b", "duplicate dependency")]
    fn a_bad_dependency_is_refused(#[case] key: &str, #[case] value: &str, #[case] words: &str) {
        let message = needs(key, value).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}

//! Gives objects their namespaces in the unstructured format, where folders mean nothing.

use std::collections::BTreeSet;

use kubesync_objects::Object;

use super::{
    Fault, Manifest, Scope, Target, fault,
    kinds::{BY_NAMESPACE_SELECTOR, NAMESPACE, NAMESPACE_SELECTOR},
    selector,
};

/// Selectors look at the declared Namespaces, and at the `live` ones.
pub fn place(mut manifests: Vec<Manifest>, target: &Target, live: &[Object]) -> Result<Vec<Manifest>, Vec<Fault>> {
    let selectors: Vec<_> = manifests.extract_if(.., |it| it.is_exactly(NAMESPACE_SELECTOR)).collect();
    let selectors = selector::for_namespaces(&selectors, target.format)?;
    let declared = manifests.iter().filter(|it| it.is_exactly(NAMESPACE)).map(|it| &it.object);
    let candidates: Vec<_> = declared.chain(live.iter().filter(|it| !it.is_terminating())).cloned().collect();

    let (mut placed, mut faults) = (Vec::new(), Vec::new());
    for mut manifest in manifests {
        if manifest.scope != Some(Scope::Namespaced) {
            placed.push(manifest);
        } else if let Some(name) = manifest.object.annotation(BY_NAMESPACE_SELECTOR) {
            let Some(selector) = selectors.get(name) else {
                faults.push(selector::unknown_for_namespaces(&manifest, name));
                continue;
            };
            let matching: BTreeSet<_> =
                candidates.iter().filter(|it| selector.matches(Some(it))).map(Object::name).collect();
            placed.extend(matching.into_iter().map(|namespace| manifest.copy_to(namespace)));
        } else {
            manifest.object.place(true, target.own_namespace().unwrap_or("default"));
            placed.push(manifest);
        }
    }
    fault::refuse(faults).map(|()| placed)
}

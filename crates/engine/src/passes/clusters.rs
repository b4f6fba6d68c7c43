//! Leaves out what is meant for other clusters.

use std::collections::HashSet;

use kubesync_api::keys::CLUSTER_NAME;
use kubesync_objects::Object;

use super::{
    Code, Fault, Manifest, fault,
    kinds::{BY_CLUSTER_NAME, BY_CLUSTER_SELECTOR, CLUSTER, CLUSTER_SELECTOR, NAMESPACE},
    selector::{self, Selectors},
    shape::Shape,
};

struct ThisCluster<'a> {
    name: &'a str,
    /// The source's `Cluster` of that name, which has the labels.
    entry: Option<&'a Object>,
    selectors: Selectors,
}

impl ThisCluster<'_> {
    fn gets(&self, manifest: &Manifest) -> Result<bool, Fault> {
        match [BY_CLUSTER_NAME, BY_CLUSTER_SELECTOR].map(|key| manifest.object.annotation(key)) {
            [None, None] => Ok(true),
            [Some(names), None] => {
                let own = self.name.to_lowercase();
                Ok(!own.is_empty() && names.split(',').any(|name| name.trim().to_lowercase() == own))
            }
            [None, Some(name)] => self.selectors.get(name).map(|it| it.matches(self.entry)).ok_or_else(|| {
                let message = format_args!("the source has no ClusterSelector called {name:?}");
                manifest.annotation_fault(Code::UnknownSelector, BY_CLUSTER_SELECTOR, message)
            }),
            [Some(_), Some(_)] => {
                let message = format_args!("an object may have {BY_CLUSTER_NAME} or {BY_CLUSTER_SELECTOR}, not both");
                Err(manifest.annotation_fault(Code::TwoClusterSelectors, BY_CLUSTER_NAME, message))
            }
        }
    }
}

/// The objects for the cluster of this name, and those that are left out. Clusters and their selectors are in neither.
pub fn select(mut manifests: Vec<Manifest>, name: &str) -> Result<(Vec<Manifest>, Vec<Manifest>), Vec<Fault>> {
    let mut take = |kind| manifests.extract_if(.., |it| it.is_exactly(kind)).collect::<Vec<_>>();
    let (registry, selectors, namespaces) = (take(CLUSTER), take(CLUSTER_SELECTOR), take(NAMESPACE));
    let entries = || registry.iter().filter(|it| it.object.name() == name);
    fault::refuse(entries().filter_map(|it| Shape::Fields(&[]).spec_of(it, CLUSTER).err()).collect())?;
    let entry = entries().next_back().map(|it| &it.object);
    let cluster = ThisCluster { name, entry, selectors: selector::for_clusters(&selectors)? };

    let (mut selected, mut left_out, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    let mut absent = HashSet::new();
    for round in [namespaces, manifests] {
        for manifest in round {
            // An object goes with its Namespace, and its own annotations are not looked at then.
            let is_absent = manifest.object.namespace().is_some_and(|namespace| absent.contains(namespace));
            match if is_absent { Ok(false) } else { cluster.gets(&manifest) } {
                Ok(true) => selected.push(manifest),
                Ok(false) => left_out.push(manifest),
                Err(fault) => faults.push(fault),
            }
        }
        let names = |all: &[Manifest]| all.iter().map(|it| it.object.name().to_owned()).collect::<HashSet<_>>();
        absent = &names(&left_out) - &names(&selected);
    }
    fault::refuse(faults)?;
    if !name.is_empty() {
        for manifest in &mut selected {
            manifest.object.set_annotation(CLUSTER_NAME, name);
        }
    }
    Ok((selected, left_out))
}

//! `HierarchyConfig`s, which can ban kinds from abstract folders.

use std::collections::HashSet;

use crate::passes::{
    Code, Fault, Manifest,
    kinds::{CONFIG_MANAGEMENT, HIERARCHY_CONFIG},
    shape::{
        Shape::{self, Fields, List, Text},
        TEXTS, items, text,
    },
};

static ENTRY: Shape = Fields(&[(&["group", "hierarchyMode"], &Text), (&["kinds"], &TEXTS)]);
static SPEC: Shape = Fields(&[(&["resources"], &List(&ENTRY))]);

/// Groups and kinds.
pub type Kinds<'a> = HashSet<(&'a str, &'a str)>;

/// The kinds whose mode is `none`, and what is wrong. The last entry for a kind counts.
pub fn read<'a>(configs: &'a [Manifest], cluster_wide: &[Manifest]) -> (Kinds<'a>, Vec<Fault>) {
    let (mut not_inherited, mut faults) = (Kinds::new(), Vec::new());
    for config in configs {
        let Ok(spec) = SPEC.spec_of(config, HIERARCHY_CONFIG).map_err(|fault| faults.push(fault)) else { continue };
        for (index, entry) in items(&spec["resources"]).iter().enumerate() {
            let mut refuse = |code, message: &str| {
                faults.push(config.fault(code, &["spec", "resources", &index.to_string()], message));
            };
            let (group, mode, kinds) = (text(&entry["group"]), text(&entry["hierarchyMode"]), items(&entry["kinds"]));
            if !["", "inherit", "none"].contains(&mode) {
                refuse(Code::BadHierarchyMode, "hierarchyMode must be `inherit` or `none`");
            }
            for kind in kinds.iter().map(text).chain(kinds.is_empty().then_some("")) {
                if kind.is_empty() || group == CONFIG_MANAGEMENT || (group, kind) == ("", "Namespace") {
                    let message = "an entry must name kinds, and neither Namespace nor one of Config Sync's";
                    refuse(Code::BadHierarchyKind, message);
                } else if cluster_wide.iter().any(|it| it.object.is(group, kind)) {
                    refuse(Code::ClusterScopedInHierarchy, &format!("{kind} is cluster-scoped, so it has no mode"));
                } else if mode == "none" {
                    not_inherited.insert((group, kind));
                } else {
                    not_inherited.remove(&(group, kind));
                }
            }
        }
    }
    (not_inherited, faults)
}

//! Holds our types to the upstream CRDs, and the sync verdict to statuses that Config Sync wrote.

use std::{collections::BTreeSet, path::Path};

use kubesync_api::{crd::config_sync, schema::Schema, sync::SyncObject};
use kubesync_infra::files;
use kubesync_objects::yaml;
use kubesync_tests::{assert_says, crds};
use rstest::rstest;
use serde_json::Value;

/// One line for each field: its path, its type, and what decides how it is merged and whether it may be left out.
fn fields(crd: &Value, version: &Value) -> BTreeSet<String> {
    fn walk(schema: &Schema, path: &str, lines: &mut BTreeSet<String>) {
        let Schema { kind, int_or_string, list_map_keys, map_type, required, .. } = schema;
        let required: BTreeSet<_> = required.iter().collect();
        lines.insert(format!("{path} {kind:?} {int_or_string} {list_map_keys:?} {map_type:?} {required:?}"));
        for (name, field) in &schema.properties {
            if !(path.is_empty() && ["apiVersion", "kind", "metadata", "status"].contains(&name.as_str())) {
                walk(field, &format!("{path}.{name}"), lines);
            }
        }
        for member in schema.items.iter().chain(&schema.additional_properties) {
            walk(member, &format!("{path}[]"), lines);
        }
    }
    let served = crd["spec"]["versions"].as_array().unwrap().iter().find(|served| served["name"] == *version);
    let schema = serde_json::from_value(served.unwrap()["schema"]["openAPIV3Schema"].clone()).unwrap();
    let mut lines = BTreeSet::new();
    walk(&schema, "", &mut lines);
    lines
}

#[test]
#[cfg_attr(not(has = "crds"), ignore = "needs the upstream CRDs in KUBESYNC_TEST_CRDS")]
fn our_types_have_exactly_the_fields_of_the_upstream_crds() {
    for (ours, upstream) in crds::shipped().iter().zip(crds::upstream().unwrap()) {
        // Only the engine writes a ResourceGroup.
        let versions =
            ours.json()["spec"]["versions"].as_array().filter(|_| !ours.name().starts_with("resourcegroups."));
        for version in versions.into_iter().flatten().map(|it| &it["name"]) {
            let [our_fields, theirs] = [ours, &upstream].map(|crd| fields(crd.json(), version));
            let different: Vec<_> = our_fields.symmetric_difference(&theirs).collect();
            assert!(different.is_empty(), "{ours} {version}: {different:#?}");
        }
    }
}

#[test]
fn a_repo_sync_lacks_what_only_a_root_sync_may_set() {
    let [root, repo, _] = config_sync().map(|crd| fields(&crd, &crd["spec"]["versions"][0]["name"]));
    let has_role_refs = |lines: &BTreeSet<String>| lines.iter().any(|line| line.contains("override.roleRefs"));
    assert!(has_role_refs(&root) && !has_role_refs(&repo));
}

#[rstest]
#[case("synced", "synced at commit c88b111")]
#[case("apply-rejected", "sync: KNV2009: failed to apply ConfigMap")]
#[case("apply-rejected", "(ConfigMap basic/z in bad.yaml)")]
#[case("bad-branch-from-start", "source: KNV2004")]
#[case("bad-yaml", "source: KNV2001: yaml: line 2")]
#[case("conflict-reposync", "sync: KNV1060")]
#[case("crd-removed-cr-stays", "source: KNV1047")]
#[case("unknown-kind", "source: KNV1021")]
#[case("finalizing", "being deleted")]
#[case("spec-before-rewrite", "no status")]
#[case("spec-after-rewrite", "condition Reconciling")]
#[case("stalled-missing-secret", "stalled (Validation): KNV1061: Secret creds not found")]
#[case("still-syncing", "condition Syncing")]
#[cfg_attr(not(has = "statuses"), ignore = "needs recorded statuses in KUBESYNC_TEST_STATUSES")]
fn statuses_written_by_config_sync_are_judged(#[case] name: &str, #[case] words: &str) {
    let file = Path::new(&std::env::var_os("KUBESYNC_TEST_STATUSES").unwrap()).join(format!("{name}.yaml"));
    let sync: SyncObject = serde_json::from_value(yaml::first_document(&files::read(&file).unwrap()).unwrap()).unwrap();
    let verdict = sync.verdict(None);
    assert_says(&verdict.to_string(), &[words]);
    assert!(!verdict.is_hopeless());
}

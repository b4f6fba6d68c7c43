//! The rules, each on the smallest source that shows it. `nomos vet` gives the same codes.

use kubesync_objects::yaml;
use rstest::rstest;

use super::*;

const REPO: &str = "system/repo.yaml: Repo repo | spec: {version: 1.0.0}";
const SHOP: &str = "namespaces/shop/ns.yaml: Namespace shop";
const RETAIL: &str = "NamespaceSelector retail | spec: {selector: {matchLabels: {line: retail}}}";
const BY_RETAIL: &str = "annotations: {configmanagement.gke.io/namespace-selector: retail}";
const ANVILS: &str = "CustomResourceDefinition anvils.acme.com | \
                      spec: {group: acme.com, names: {kind: Anvil, plural: anvils}, versions: [{served: true}]}";

/// Expands `PATH: KIND NAME, METADATA | FIELDS`.
fn file(short: &str) -> (std::path::PathBuf, Vec<u8>) {
    let (path, rest) = short.split_once(": ").unwrap();
    let (kind, rest) = rest.split_once(' ').unwrap();
    let (metadata, fields) = rest.split_once(" | ").unwrap_or((rest, ""));
    let api_version = match kind {
        "Repo" | "Sync" | "HierarchyConfig" | "NamespaceSelector" | "ClusterSelector" => "configmanagement.gke.io/v1",
        "Cluster" => "clusterregistry.k8s.io/v1alpha1",
        "ClusterRole" => "rbac.authorization.k8s.io/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "RootSync" | "RepoSync" => "configsync.gke.io/v1beta1",
        "Ingress" => "extensions/v1beta1",
        "Anvil" => "acme.com/v1",
        _ => "v1",
    };
    (path.into(), format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {metadata}}}\n{fields}").into())
}

fn target(format: SourceFormat) -> Target {
    Target { sync: SyncId::root("root-sync"), format, cluster_name: "eu".to_owned() }
}

fn plan_on(target: &Target, files: &[&str], previous: &[Object], live: &[Object]) -> Result<Plan, Vec<u16>> {
    let files = Files::pick(files.iter().map(|short| file(short)), ".", target.format);
    let plan = read(&files).and_then(|all| Selection::new(all, target, previous)?.plan(&Scopes::new(), live));
    plan.map_err(|faults| faults.iter().map(|fault| fault.code as u16).collect())
}

fn plan(format: SourceFormat, files: &[&str]) -> Result<Plan, Vec<u16>> {
    plan_on(&target(format), files, &[], &[])
}

fn names(plan: &Plan) -> Vec<String> {
    let mut names: Vec<_> = plan.objects.iter().map(ToString::to_string).collect();
    names.sort();
    names
}

fn read_text(path: &str, text: &[u8]) -> Result<Vec<Manifest>, Vec<Fault>> {
    read(&Files::pick([(path.into(), text.to_vec())], "", SourceFormat::Unstructured))
}

#[rstest]
#[case("ConfigMap a.b-c, creationTimestamp: null, ownerReferences: [], generation: 0, uid: '' | status: {}", &[])]
#[case("ConfigMap a, resourceVersion: 5, creationTimestamp: yesterday, namespace: 5", &[])]
#[case("ClusterRole 'system:Reader'", &[])]
#[case("ConfigMap A, annotations: {config.kubernetes.io/local-config: 'true'}", &[])]
#[case("ConfigMap a, annotations: {config.kubernetes.io/local-config: true}", &[1054])]
#[case("ConfigMap a, labels: {empty: null}", &[1054])]
#[case("ConfigMap a, labels: [a]", &[2010])]
#[case("ConfigMap ''", &[2010])]
#[case("ConfigMap a | status: {conditions: []}", &[1045])]
#[case("ConfigMap a, uid: u, creationTimestamp: '2024-01-02T03:04:05Z'", &[1045, 1045])]
#[case("ConfigMap a, annotations: {configmanagement.gke.io/managed: enabled}", &[1005])]
#[case("ConfigMap a, annotations: {configsync.gke.io/manager: me}", &[1010])]
#[case("ConfigMap a, labels: {configsync.gke.io/x: z}", &[1011])]
#[case("ConfigMap Bad_Name", &[1036])]
#[case("ConfigMap a, namespace: shop.eu", &[1055])]
#[case("ConfigMap c, namespace: default", &[1029])]
#[case("Namespace resource-group-system", &[1034])]
#[case("Namespace a, namespace: b", &[1052])]
#[case("Namespace default, annotations: {configmanagement.gke.io/managed: disabled}", &[1056])]
#[case("Ingress a", &[1050])]
#[case("Sync a", &[1043])]
#[case("HierarchyConfig a", &[1032])]
#[case("RootSync root-sync", &[1069])]
#[case("CustomResourceDefinition a", &[1048])]
#[case("CustomResourceDefinition a | spec: {versions: [{served: 'true'}]}", &[1065])]
#[case("CustomResourceDefinition a | spec: {versions: [{schema: {openAPIV3Schema: {items: [a]}}}]}", &[1065])]
#[case("CustomResourceDefinition a | spec: {versions: [{schema: {openAPIV3Schema: {items: a}}}]}", &[1048])]
#[case("CustomResourceDefinition a.configsync.gke.io | spec: {group: configsync.gke.io, names: {plural: a}}", &[1043])]
#[case("Cluster a, annotations: {configsync.gke.io/cluster-name-selector: eu}", &[1004])]
#[case("ConfigMap a, annotations: {configmanagement.gke.io/cluster-selector: none}", &[1013])]
#[case("Cluster eu, finalizers: a", &[1006])]
#[case("Cluster us, finalizers: a", &[])]
#[case("NamespaceSelector a, uid: 1", &[1006])]
#[case("CustomResourceDefinition a, creationTimestamp: '2024-01-02 03:04:05Z'", &[1065])]
#[case("ClusterSelector a", &[1014])]
#[case("ClusterSelector a | spec: {selector: {matchLabels: {live: true}}}", &[1006])]
#[case("ClusterSelector a | spec: {selector: {matchExpressions: [{key: a, operator: In}]}}", &[1014])]
#[case("NamespaceSelector a | spec: {mode: Dynamic, selector: {matchLabels: {a: b}}}", &[1014])]
fn an_object_of_an_unstructured_source_is_checked(#[case] object: &str, #[case] wanted: &[u16]) {
    let found = plan(SourceFormat::Unstructured, &["c.yaml: ConfigMap c", &format!("a.yaml: {object}")]);
    assert_eq!(found.err().unwrap_or_default(), wanted);
}

#[rstest]
#[case("docs/a.yaml: ConfigMap Bad_Name", &[])]
#[case("namespaces/shop/selector/a.yaml: NamespaceSelector a | spec: {selector: {matchLabels: {a: b}}}", &[])]
#[case("namespaces/shop/till/a.yaml: ConfigMap a", &[1003])]
#[case("namespaces/shop/a.yaml: ConfigMap a, namespace: other", &[1009])]
#[case("namespaces/a.yaml: Namespace a", &[1019])]
#[case("namespaces/a/a.yaml: Namespace b", &[1020])]
#[case("namespaces/eu/shop/a.yaml: Namespace shop", &[1029])]
#[case("namespaces/shop/a.yaml: NamespaceSelector a", &[1038])]
#[case("cluster/a.yaml: ConfigMap a", &[1039])]
#[case("cluster/a.yaml: Cluster a", &[1039])]
#[case("system/a.yaml: HierarchyConfig a | spec: {resources: [{kinds: [Namespace]}]}", &[1041])]
#[case("system/a.yaml: HierarchyConfig a | spec: {resources: [{kinds: [Pod], hierarchyMode: all}]}", &[1042])]
#[case("namespaces/shop-eu/a.yaml: ConfigMap a", &[1044])]
#[case("namespaces/shop/a.yaml: ClusterRole a", &[1052])]
#[case("cluster/a.yaml: ClusterRole a, labels: {a.tree.hnc.x-k8s.io/depth: '1'}", &[1057])]
#[case("system/a.yaml: Repo other", &[2012])]
#[case("namespaces/shop/a.yaml: Namespace shop", &[2012])]
#[case("system/a.yaml: Anvil a", &[1021, 9998])]
fn a_file_of_a_hierarchy_is_checked(#[case] file: &str, #[case] wanted: &[u16]) {
    assert_eq!(plan(SourceFormat::Hierarchy, &[REPO, SHOP, file]).err().unwrap_or_default(), wanted);
}

#[test]
fn a_hierarchy_needs_its_repo_and_heeds_its_modes() {
    let codes = |files: &[&str]| plan(SourceFormat::Hierarchy, files).unwrap_err();
    assert_eq!(codes(&[SHOP]), [1017]);
    assert_eq!(codes(&["system/a.yaml: Repo a | spec: {version: 2.0.0}"]), [1027]);
    let modes = "system/a.yaml: HierarchyConfig a | spec: {resources: [{kinds: [Node, Pod], hierarchyMode: none}]}";
    assert_eq!(codes(&[REPO, SHOP, modes, "namespaces/a.yaml: Pod a"]), [1007]);
    assert_eq!(codes(&[REPO, SHOP, modes, "cluster/a.yaml: Node a"]), [1046]);
}

#[test]
fn a_selector_narrows_what_is_inherited_and_is_seen_by_the_text_of_its_path() {
    let (selector, user) =
        (format!("namespaces/e/a.yaml: {RETAIL}"), format!("namespaces/eu/a.yaml: Pod a, {BY_RETAIL}"));
    let namespaces =
        ["namespaces/eu/x/a/ns.yaml: Namespace a, labels: {line: retail}", "namespaces/eu/b/ns.yaml: Namespace b"];
    let found = plan(SourceFormat::Hierarchy, &[&[REPO, &selector, &user], &namespaces[..]].concat()).unwrap();
    assert_eq!(names(&found), ["Namespace a", "Namespace b", "Pod a/a"]);
    let deep = found.objects.iter().find(|it| it.is("", "Namespace") && it.name() == "a").unwrap();
    let depths = ["eu", "x", "a"].map(|folder| deep.label(&format!("{folder}.tree.hnc.x-k8s.io/depth")));
    assert_eq!(depths, [Some("2"), Some("1"), Some("0")]);
    let beside = selector.replace("/e/", "/us/");
    assert_eq!(plan(SourceFormat::Hierarchy, &[REPO, &beside, &user, namespaces[0]]).unwrap_err(), [1013]);
}

#[test]
fn only_a_dynamic_selector_makes_the_plan_depend_on_the_cluster() {
    let live = "{apiVersion: v1, kind: Namespace, metadata: {name: kiosk, labels: {line: retail}}}\n---\n\
                {apiVersion: v1, kind: Namespace, metadata: {name: old, labels: {line: retail}, deletionTimestamp: now}}";
    let live: Vec<_> = yaml::objects(live).unwrap().into_iter().map(|it| it.content).collect();
    let (selector, user) = (format!("a.yaml: {RETAIL}"), format!("b.yaml: Pod a, {BY_RETAIL}"));
    let other = "c.yaml: NamespaceSelector other | spec: {mode: dynamic, selector: {matchLabels: {a: b}}}";
    let plan = |files: &[&str]| plan_on(&target(SourceFormat::Unstructured), files, &[], &live).unwrap();
    let (fixed, dynamic) = (plan(&[&selector, &user]), plan(&[&selector, &user, other]));
    assert!(!fixed.dynamic && fixed.objects.is_empty());
    assert!(dynamic.dynamic && names(&dynamic) == ["Pod kiosk/a"]);
}

#[test]
fn an_unselected_namespace_takes_its_objects_along_unless_a_namesake_is_selected() {
    let shop =
        |names| format!("a.yaml: Namespace shop, annotations: {{configsync.gke.io/cluster-name-selector: '{names}'}}");
    let (pod, format) = ("b.yaml: Pod a, namespace: shop", SourceFormat::Unstructured);
    assert!(plan(format, &[&shop("us"), pod]).unwrap().objects.is_empty());
    assert_eq!(names(&plan(format, &[&shop("us"), &shop("asia, EU"), pod]).unwrap()), ["Namespace shop", "Pod shop/a"]);
}

#[rstest]
#[case("Namespace a")]
#[case("ConfigMap a, namespace: other")]
#[case("Anvil a, namespace: other")]
fn a_repo_sync_stays_in_its_namespace(#[case] object: &str) {
    let target = Target { sync: SyncId::repo("team", "r"), ..target(SourceFormat::Unstructured) };
    assert_eq!(plan_on(&target, &[&format!("a.yaml: {object}")], &[], &[]).unwrap_err().last(), Some(&1058));
}

#[test]
fn a_kind_without_a_crd_blocks_only_if_the_crd_has_just_left() {
    let (anvil, target) = ("a.yaml: Anvil a, namespace: forge", target(SourceFormat::Unstructured));
    let unknown = plan_on(&target, &[anvil, "b.yaml: Node b"], &[], &[]).unwrap();
    assert_eq!((unknown.declared(), unknown.unknown.len(), unknown.implicit_namespaces().len()), (1, 1, 1));
    let both = plan_on(&target, &[anvil, &format!("b.yaml: {ANVILS}")], &[], &[]).unwrap();
    assert_eq!(plan_on(&target, &[anvil], &both.objects, &[]).unwrap_err(), [1047]);
}

#[test]
fn only_the_step_from_several_namespaces_to_none_is_refused() {
    let [a, b] = ["a.yaml: Namespace a", "b.yaml: Namespace b"];
    let [two, one] = [&[a, b][..], &[a]].map(|files| plan(SourceFormat::Unstructured, files).unwrap());
    assert!(Plan::default().guard_namespaces(&two.objects).is_err());
    assert!(one.guard_namespaces(&two.objects).is_ok() && Plan::default().guard_namespaces(&one.objects).is_ok());
}

#[rstest]
#[case::flow_style_is_not_json("a.yaml", b"# note\r\n---\r\n\r\n{a: b}", 2001, 4)]
#[case::yaml_is_not_json("a.json", b"a: b", 2001, 1)]
#[case::two_json_objects("a.json", b"{}\n{}", 2001, 2)]
#[case::only_spaces_in_json("a.json", b" ", 2001, 1)]
#[case::null("a.yaml", b"---\nnull", 2001, 2)]
#[case::directive("a.yaml", b"%YAML 1.1\n---\nkind: A", 2001, 1)]
#[case::longer_separator("a.yaml", b"# one\n----\nkind: A", 2001, 3)]
#[case::latin_1("a.yaml", b"kind: A\n# caf\xe9", 2001, 2)]
#[case::no_kind("a.yaml", b"\n\nreplicas: 2", 2001, 3)]
#[case::no_api_version("a.yaml", b"---\nkind: A", 2010, 2)]
#[case::item_without_kind("a.yaml", b"kind: PodList\nitems:\n- metadata: {name: a}", 2010, 3)]
#[case::item_is_text("a.yaml", b"kind: List\nitems:\n- a", 9999, 3)]
#[case::field("a.yaml", b"# a\n---\napiVersion: v1\nkind: A\nmetadata:\n  name: a\n  labels:\n    b: 1", 1054, 8)]
fn a_fault_in_a_file_has_its_line(#[case] path: &str, #[case] text: &[u8], #[case] code: u16, #[case] line: u64) {
    let faults = read_text(path, text).unwrap_err();
    assert_eq!((faults[0].code as u16, faults[0].places[0].line), (code, Some(line)), "{faults:?}");
}

#[test]
fn a_document_is_read_as_go_reads_it() {
    let text =
        "\u{feff}--- # a\napiVersion: v1\nkind: A\nmetadata: {name: a}\ndata: {a: 1, a: 2, on: 1.0}\n...\n[\n---\n";
    let read = read_text("a.yaml", text.as_bytes()).unwrap();
    assert_eq!(read[0].object.json()["data"], serde_json::json!({ "a": 2, "true": 1 }));
    assert!(read_text("a.json", b"").unwrap().is_empty());
}

#[test]
fn a_comment_needs_no_space_after_a_quote_or_a_bracket() {
    let text = b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}#one\ndata:\n  colour: '#fff'#two\n";
    assert_eq!(read_text("a.yaml", text).unwrap()[0].object.json()["data"]["colour"], "#fff");
}

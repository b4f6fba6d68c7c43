//! The provider, against a real API server.

mod bundle;
mod changes;
mod chart_hooks;
mod charts;
mod connection;
mod manifest;
mod moves;
mod moving_in;
mod operator_config;
mod ownership;
mod patch;
mod patch_embedded;
mod patch_kills;
mod patch_ownership;
mod patch_plans;
mod patch_repairs;
mod patch_table;
mod paths;
mod plans;
mod queries;
mod readers;
mod success;
mod sync;
mod waits;
mod yaml;

use kubesync_tests::{Space, Terraform};

/// A namespace, and a folder for `terraform`.
fn setup() -> (Space, Terraform) {
    let space = Space::default();
    (space.clone(), Terraform::new(&space))
}

/// Lets a folder use another maker's provider.
fn use_provider(terraform: &Terraform, maker: &str, name: &str, settings: &str) {
    let plugins = std::env::var_os("KUBESYNC_TEST_PROVIDERS").unwrap();
    // The packages put all under one maker, in a folder for the version and in that one for the platform.
    let only_child = |folder: std::path::PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let folder =
        only_child(only_child(std::path::Path::new(&plugins).join(format!("registry.terraform.io/hashicorp/{name}"))));
    terraform.override_providers(&format!("\"{maker}/{name}\" = \"{}\"", folder.display()));
    terraform.require(&format!("{name} = {{ source = \"{maker}/{name}\" }}"));
    terraform.sandbox.write("other.tf", format!("provider \"{name}\" {{\n{settings}\n}}"));
}

/// The setting that names the space's cluster, in our provider and in others'.
fn config_path(space: &Space) -> String {
    format!("config_path = \"{}\"", space.world.test_cluster.kubeconfig_path().display())
}

/// A `kubesync_bundle` named `it`, in the test's namespace.
fn bundle_with(body: &str) -> String {
    format!("resource \"kubesync_bundle\" \"it\" {{\n name = \"it\"\n namespace = \"$NS\"\n{body}\n}}\n")
}

/// The uid of the object named `apiVersion/Kind/name`, which must exist.
fn uid(space: &Space, name: &str) -> serde_json::Value {
    space.field(&space.target(name), "metadata.uid")
}

/// A Deployment named `web`, or an Anvil like it, with one container named `app`.
fn workload(api_version: &str, kind: &str) -> String {
    format!(
        "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: web, namespace: $NS}}, spec: {{selector: {{matchLabels: {{app: web}}}},
          template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: app, image: 'app:1'}}]}}}}}}}}"
    )
}

fn deployment() -> String {
    workload("apps/v1", "Deployment")
}

/// A `kubesync_patch` of the object named `apiVersion/Kind/name`.
fn patch(label: &str, target: &str, body: &str) -> String {
    let [name, kind, api_version] = target.rsplitn(3, '/').collect::<Vec<_>>()[..] else { panic!("bad name {target}") };
    format!(
        "resource \"kubesync_patch\" \"{label}\" {{\n api_version = \"{api_version}\"\n kind = \"{kind}\"\n name = \"{name}\"\n \
         namespace = \"$NS\"\n{body}\n}}\n"
    )
}

/// Has ten managers add a label each, so that the server folds all earlier ones into `ancient-changes`.
fn crowd(space: &kubesync_tests::Space, target: &kubesync_objects::ObjectRef) {
    // Among entries of the same second, the server folds those first whose names come first.
    for number in 0..10 {
        let manager = format!("zz-{number}-{:04x}", fastrand::u16(..));
        space.edit(&manager, target, &format!("metadata: {{labels: {{{manager}: x}}}}"));
    }
    let managers = space.snapshot(target).1.into_keys().filter(|it| it.ends_with("/Update") && !it.starts_with("zz-"));
    assert_eq!(managers.collect::<Vec<_>>(), ["ancient-changes/Update"]);
}

/// A `kubesync_manifest` of an object given in YAML.
fn manifest(label: &str, yaml: &str, more: &str) -> String {
    format!("resource \"kubesync_manifest\" \"{label}\" {{\n manifest = <<YAML\n{yaml}\nYAML\n{more}\n}}\n")
}

/// A `kubesync_bundle` of objects given in YAML.
fn bundle(documents: &[&str], more: &str) -> String {
    named_bundle("it", documents, more)
}

/// The same, with this label and name.
fn named_bundle(name: &str, documents: &[&str], more: &str) -> String {
    let text = documents.join("\n---\n");
    format!(
        "resource \"kubesync_bundle\" \"{name}\" {{\n name = \"{name}\"\n inventory_namespace = \"$NS\"\n manifests = <<YAML\n{text}\nYAML\n{more}\n}}\n"
    )
}

/// A volume claim with that access mode.
fn claim(mode: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data, namespace: $NS}},
          spec: {{accessModes: [{mode}], resources: {{requests: {{storage: 1024Mi}}}}}}}}"
    )
}

const CLAIM: &str = "v1/PersistentVolumeClaim/data";

fn secret(name: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, namespace: $NS}}, stringData: {{a: hush}}}}")
}

/// A Service named `web`.
fn service(spec: &str) -> String {
    format!("{{apiVersion: v1, kind: Service, metadata: {{name: web, namespace: $NS}}, spec: {{{spec}}}}}")
}

/// A second namespace of the test's own.
const INNER: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}";

/// Moves an object to that namespace.
fn inner(yaml: &str) -> String {
    yaml.replace("namespace: $NS", "namespace: $NS-inner")
}

/// A ConfigMap in the test's namespace.
fn config_map(name: &str, data: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: $NS}}, data: {data}}}")
}

/// The CRD of Gadgets, in a group of the test's own.
const GADGETS: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NS.acme.com},
  spec: {group: $NS.acme.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true,
  storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]}}";
const GADGET: &str = "{apiVersion: $NS.acme.com/v1, kind: Gadget, metadata: {name: a, namespace: $NS}, size: 1}";
const GADGETS_CRD: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition/gadgets.$NS.acme.com";

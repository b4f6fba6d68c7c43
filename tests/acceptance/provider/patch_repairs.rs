//! A patch that is hard to repair or to take back ends as declared, or with an error that gives a way out.

use kubesync_objects::{ObjectRef, Path, Precondition};
use kubesync_tests::{Space, Terraform, assert_says, block_on};
use rstest::rstest;
use serde_json::Value;

use super::{config_map, deployment, patch};

const WEB: &str = "apps/v1/Deployment/web";
const APP: &str = "spec.template.spec.containers[name=app]";
const SETTINGS: &str = "v1/ConfigMap/settings";
const OURS: &str = r#"patch = { data = { a = "ours" } }"#;
const METRICS: &str = r#"patch = { spec = { ports = [{ name = "metrics", port = 9090 }] } }"#;

fn service(space: &Space, spec: &str) -> ObjectRef {
    let spec = format!("{{{spec}, ports: [{{name: web, port: 80, targetPort: 8080}}]}}");
    space.create("vendor", &format!("{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {spec}}}"))
}

fn set(space: &Space, manager: &str, target: &ObjectRef, path: &str, value: &str) {
    space.update(manager, target, |object| path.parse::<Path>().unwrap().set(object.json_mut(), space.yaml(value)));
}

#[rstest]
#[case::a_port_that_the_patch_added(METRICS, "spec.ports[name=metrics].port")]
#[case::the_vendors_port(r#"patch = { spec = { ports = [{ name = "http", port = 80 }] } }"#, "spec.ports[0].port")]
fn a_port_that_a_person_has_renumbered_gets_its_number_back(#[case] body: &str, #[case] number: &str) {
    let space = Space::default();
    let (service, terraform) = (service(&space, "type: ClusterIP"), Terraform::new(&space));
    let original = space.field(&service, "spec.ports");
    terraform.config(&patch("it", "v1/Service/web", body)).apply();
    let patched = space.field(&service, "spec.ports");
    set(&space, "kubectl-edit", &service, number, "83");
    terraform.converge();
    assert_eq!(space.field(&service, "spec.ports"), patched);
    terraform.destroy();
    assert_eq!(space.field(&service, "spec.ports"), original);
}

#[rstest]
#[case::a_variable(
    "env",
    "[{name: A, value: a}]",
    "[{name: A, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}, {name: B, value: b}]",
    ("env[name=A].valueFrom", "env[name=B].value")
)]
#[case::a_probe(
    "readinessProbe",
    "{tcpSocket: {port: 80}}",
    "{exec: {command: [ok]}, initialDelaySeconds: 5}",
    ("readinessProbe.exec", "readinessProbe.initialDelaySeconds")
)]
fn what_a_person_put_in_the_way_goes_until_the_patch_does(
    #[case] field: &str,
    #[case] declared: &str,
    #[case] edit: &str,
    #[case] (obstacle, bystander): (&str, &str),
) {
    let space = Space::default();
    let (web, terraform) = (space.apply("vendor", &deployment()), Terraform::new(&space));
    let body =
        format!("patch = \"{{spec: {{template: {{spec: {{containers: [{{name: app, {field}: {declared}}}]}}}}}}}}\"");
    let of_app = |path: &str| space.field(&web, &format!("{APP}.{path}"));
    terraform.config(&patch("it", WEB, &body)).apply();
    set(&space, "kubectl-edit", &web, &format!("{APP}.{field}"), edit);
    let edited = [of_app(obstacle), of_app(bystander)];

    assert_says(&terraform.converge(), &["A patch will overwrite", obstacle]);
    terraform.config(&patch("it", WEB, &body.replace("{template", "{replicas: 2, template"))).converge();
    assert_eq!([of_app(obstacle), of_app(bystander)], [Value::Null, edited[1].clone()]);
    terraform.destroy();
    assert_eq!([of_app(obstacle), of_app(bystander)], edited);
}

#[test]
fn what_a_controller_put_in_the_way_stays_and_the_repair_fails() {
    let space = Space::default();
    let (service, terraform) = (service(&space, "type: ClusterIP"), Terraform::new(&space));
    terraform.config(&patch("it", "v1/Service/web", METRICS)).apply();
    set(&space, "controller", &service, "spec.ports[name=metrics].port", "83");
    assert_says(&terraform.apply_fails(), &["The repair of Service", "Duplicate value"]);
    terraform.destroy();
    assert_eq!(space.field(&service, "spec.ports[name=metrics].port"), 83);
}

#[rstest]
#[case::a_node_port("type: NodePort", METRICS)]
#[case::node_ports("type: ClusterIP", r#"patch = { spec = { type = "NodePort" } }"#)]
#[case::an_address(
    "type: ExternalName, externalName: example.com",
    r#"patch = "spec: {type: ClusterIP, externalName: null}""#
)]
fn what_the_server_allocated_for_a_patch_goes_with_it(#[case] spec: &str, #[case] body: &str) {
    let space = Space::default();
    let (service, terraform) = (service(&space, spec), Terraform::new(&space));
    let original = space.field(&service, "spec");
    terraform.config(&patch("it", "v1/Service/web", body)).converge();
    terraform.destroy();
    assert_eq!(space.field(&service, "spec"), original);
}

#[rstest]
fn what_the_server_dropped_for_a_patch_returns_with_the_field_that_caused_it(#[values(false, true)] is_crowded: bool) {
    let space = Space::default();
    let service = service(&space, "type: LoadBalancer, externalTrafficPolicy: Local");
    let (terraform, original) = (Terraform::new(&space), space.field(&service, "spec"));
    let config = |fields: &str| patch("it", "v1/Service/web", &format!("patch = \"spec: {{{fields}}}\""));
    let output = terraform.config(&config("publishNotReadyAddresses: true, type: ClusterIP")).converge();
    assert_says(&output, &[r#"spec.externalTrafficPolicy is now "Local""#]);
    if is_crowded {
        super::crowd(&space, &service);
    }
    terraform.config(&config("type: ClusterIP")).converge();
    terraform.destroy();
    assert_eq!(space.field(&service, "spec"), original);

    terraform.apply();
    terraform.config(&config("type: NodePort")).converge();
    terraform.destroy();
    assert_eq!(space.field(&service, "spec.type"), "LoadBalancer");
    assert_eq!(space.field(&service, "spec.externalTrafficPolicy"), "Local");
}

#[test]
fn a_field_that_the_server_keeps_cannot_be_absent() {
    let space = Space::default();
    service(&space, "clusterIP: None");
    let config = patch("it", "v1/Service/web", r#"absent = ["/spec/clusterIP"]"#);
    assert_says(&Terraform::new(&space).config(&config).plan_fails(), &["The patch has no effect", "spec.clusterIP"]);
}

#[test]
fn an_addition_to_an_empty_atomic_value_is_drift() {
    let space = Space::default();
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p},
                   spec: {podSelector: {matchLabels: {a: vendor}}}}";
    let (policy, terraform) = (space.apply("vendor", policy), Terraform::new(&space));
    terraform.config(&patch("it", "networking.k8s.io/v1/NetworkPolicy/p", "patch = { spec = { podSelector = {} } }"));
    terraform.converge();
    space.edit("someone", &policy, "spec: {podSelector: {matchLabels: {b: c}}}");
    assert_says(&terraform.converge(), &["spec.podSelector", "by someone"]);
    assert_eq!(space.field(&policy, "spec.podSelector"), space.yaml("{}"));
}

#[test]
fn a_destroy_that_cannot_restore_changes_nothing_and_its_way_out_works() {
    let space = Space::default();
    let (settings, terraform) = (space.apply("vendor", &config_map("settings", "{a: old}")), Terraform::new(&space));
    terraform.config(&patch("it", SETTINGS, OURS)).apply();
    space.edit("someone", &settings, "immutable: true");
    let patched = space.snapshot(&settings);
    let error = terraform.run(&["destroy", "-auto-approve"], 1);
    assert_says(&error, &["is likely to fail", "field is immutable", "keep_on_destroy = true", "terraform state rm"]);
    assert_eq!(space.snapshot(&settings), patched);

    terraform.config(&patch("it", SETTINGS, &format!("{OURS}\nkeep_on_destroy = true"))).apply();
    terraform.destroy();
    assert_eq!(space.field(&settings, "data.a"), "ours");
    assert_eq!(space.field(&settings, "metadata.annotations"), Value::Null);
}

#[test]
fn an_object_that_is_being_deleted_is_not_patched_but_its_successor_is() {
    let space = Space::default();
    let held = config_map("settings", "{a: old}").replace("name:", "finalizers: [acme.com/hold], name:");
    let (settings, terraform) = (space.create("vendor", &held), Terraform::new(&space));
    let hurried = format!("{OURS}\ntimeouts {{\ncreate = \"3s\"\nupdate = \"3s\"\n}}");
    terraform.config(&patch("it", SETTINGS, &hurried)).apply();
    block_on(space.cluster().delete(&settings, Precondition::None)).unwrap();
    assert_says(&terraform.apply_fails(), &["the object is being deleted", "finalizers hold it: acme.com/hold"]);

    terraform.config(&patch("it", SETTINGS, OURS)).apply_while(0, || {
        space.edit("vendor", &settings, "metadata: {finalizers: null}");
        space.create("vendor", &config_map("settings", "{a: new}"));
    });
    assert_eq!(space.field(&settings, "data.a"), "ours");
    terraform.destroy();
    assert_eq!(space.field(&settings, "data.a"), "new");
}

#[test]
fn a_patchs_own_finalizer_is_released_from_an_object_that_is_being_deleted() {
    let space = Space::default();
    let (settings, terraform) = (space.apply("vendor", &config_map("settings", "{}")), Terraform::new(&space));
    terraform.config(&patch("it", SETTINGS, r#"patch = { metadata = { finalizers = ["acme.com/hold"] } }"#)).apply();
    block_on(space.cluster().delete(&settings, Precondition::None)).unwrap();
    terraform.assert_settled();
    terraform.destroy();
    assert!(!space.has(SETTINGS));
}

//! `kubesync_operator_config`, in each situation where plain server-side apply goes wrong.

use kubesync_infra::tools::Tool;
use kubesync_objects::ObjectRef;
use kubesync_tests::{Space, Terraform, Webhook, assert_says};
use rstest::rstest;
use serde_json::{Value, json};

const SCRAPING: &str = "collection {\n kubelet_scraping { interval = \"30s\" }\n}";
const MATCHERS: &str = "collection {\n filter {\n enable_match_one_of = true\n match_one_of = [\"c\"]\n }\n}";
const UNCOMPRESSED: &str = "collection { compression = \"none\" }";
const GZIP: &str = "collection { compression = \"gzip\" }";

fn object(fields: &str) -> String {
    format!(
        "{{apiVersion: monitoring.googleapis.com/v1, kind: OperatorConfig, metadata: {{name: config, labels: {{by: gke}}}}, {fields}}}"
    )
}

fn resource(body: &str) -> String {
    format!("resource \"kubesync_operator_config\" \"this\" {{\n namespace = \"$NS\"\n{body}\n}}\n")
}

fn setup() -> (Space, ObjectRef, Terraform) {
    let space = Space::default();
    (space.clone(), space.create("addon-manager", &object("")), Terraform::new(&space))
}

#[rstest]
fn deleting_the_line_turns_scraping_off(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let (space, config, _) = setup();
    let (terraform, original) = (Terraform::with(cli, &space), space.snapshot(&config));
    terraform.config(&resource(SCRAPING)).converge();
    assert_eq!(space.field(&config, "collection"), json!({ "kubeletScraping": { "interval": "30s" } }));
    assert_says(
        &terraform.config(&resource("collection {}")).converge(),
        &["collection.kubeletScraping.interval is deleted"],
    );
    assert_eq!(space.field(&config, "collection"), Value::Null);
    terraform.destroy();
    assert_eq!(space.snapshot(&config), original);
}

#[rstest]
#[case::a_sibling_has_an_owner("applier", "collection: {externalLabels: {cluster: a}}", SCRAPING)]
#[case::an_applier_has_another_value("applier", "collection: {compression: gzip}", UNCOMPRESSED)]
#[case::an_updater_has_another_value("updater", "collection: {compression: gzip}", UNCOMPRESSED)]
#[case::an_applier_has_the_same_value("applier", "collection: {compression: gzip}", GZIP)]
#[case::an_empty_parent_has_an_owner("updater", "collection: {filter: {}}", MATCHERS)]
#[case::a_sibling_has_no_owner("ghost", "collection: {compression: gzip}", SCRAPING)]
#[case::an_atomic_list_has_an_owner("applier", "collection: {filter: {matchOneOf: [a, b]}}", MATCHERS)]
#[case::the_crd_has_a_default(
    "updater",
    "",
    "managed_alertmanager {\n config_secret {\n name = \"a\"\n key = \"b\"\n }\n}"
)]
fn a_dropped_field_is_what_it_was(#[case] manager: &str, #[case] fields: &str, #[case] body: &str) {
    let (space, config, terraform) = setup();
    match manager {
        "applier" => drop(space.apply(manager, &object(fields))),
        _ => space.edit(manager, &config, &object(fields)),
    }
    space.forget("ghost", &config);
    let original = space.snapshot(&config);
    terraform.config(&resource(body)).converge();
    terraform.config(&resource("")).converge();
    let (mut content, mut owners) = space.snapshot(&config);
    content["metadata"].as_object_mut().unwrap().remove("annotations");
    owners.retain(|manager, _| !manager.starts_with("kubesync-"));
    assert_eq!((content, owners), original);
}

#[test]
fn a_shared_value_survives_its_other_owners_drop() {
    let (space, config, terraform) = setup();
    space.apply("applier", &object("collection: {compression: gzip}"));
    terraform.config(&resource(GZIP)).apply();
    space.apply("applier", &object(""));
    terraform.assert_settled();
    terraform.destroy();
    assert_eq!(space.field(&config, "collection.compression"), "gzip");
    space.apply("applier", &object(""));
    assert_eq!(space.field(&config, "collection.compression"), Value::Null);
}

#[rstest]
fn what_kubectl_patch_set_last_year_goes_with_its_line(#[values("30s", "60s")] interval: &str) {
    let (space, config, terraform) = setup();
    let legacy = format!(
        "collection: {{compression: gzip, kubeletScraping: {{interval: {interval}, tlsInsecureSkipVerify: true}}}}"
    );
    space.edit("kubectl-patch", &config, &legacy);
    let original = space.snapshot(&config);
    terraform.config(&resource(SCRAPING)).converge();
    terraform.destroy();
    assert_eq!(space.snapshot(&config), original, "a destroy gives back even what was adopted");

    terraform.apply();
    assert_says(&terraform.config(&resource("collection {}")).converge(), &["collection.kubeletScraping is deleted"]);
    assert_eq!(space.field(&config, "collection"), json!({ "compression": "gzip" }));
}

#[test]
fn a_release_that_a_sibling_forbids_names_the_cause_and_the_ways_out() {
    let (space, config, terraform) = setup();
    terraform.config(&resource(SCRAPING)).apply();
    space.edit("someone", &config, "collection: {kubeletScraping: {tlsInsecureSkipVerify: true}}");
    let error = terraform.config(&resource("")).apply_fails();
    assert_says(&error, &["collection.kubeletScraping.interval: Required value", "`absent`", "keep"]);
    terraform.config(&resource("absent = [\"/collection/kubeletScraping\"]")).converge();
    assert_eq!(space.field(&config, "collection.kubeletScraping"), Value::Null);
}

#[test]
fn what_the_operator_writes_is_no_drift() {
    let (space, config, terraform) = setup();
    let body = r#"
        collection {
          external_labels = { team = "a" }
          filter { enable_match_one_of = false }
        }
        features {
          target_status { enabled = false }
        }
        rules {
          alerting {
            alertmanagers {
              name      = "a"
              namespace = "b"
              port      = 9093
              tls { insecure_skip_verify = false }
            }
          }
        }"#;
    terraform.config(&resource(body)).apply();
    assert_eq!(space.field(&config, "rules.alerting.alertmanagers[0].port"), 9093);
    let rewrite = "{collection: {externalLabels: {cluster: c}}, features: {config: {}, targetStatus: {enabled: null}}, scaling: {vpa: {}},
                    rules: {alerting: {alertmanagers: [{name: a, namespace: b, port: 9093, tls: {}}]}}}";
    space.edit("operator", &config, rewrite);
    terraform.assert_settled();
    space.edit("operator", &config, "collection: {filter: {enableMatchOneOf: null}}");
    assert_says(&terraform.plan(), &["collection.filter.enableMatchOneOf", "removed"]);
    terraform.config(&resource("")).converge();
    assert_eq!(space.field(&config, "collection.externalLabels"), json!({ "cluster": "c" }));
    assert_eq!(space.field(&config, "rules.alerting.alertmanagers"), Value::Null);
}

#[test]
fn mistakes_fail_the_plan_on_their_lines_and_an_idle_filter_is_warned_of() {
    let (_space, _, terraform) = setup();
    let body = "collection {\n compression = \"zip\"\n kubelet_scraping { interval = \"1.5s\" }\n filter { match_one_of = [\"up\", \"{{{\"] }\n}";
    let error = terraform.config(&resource(body)).plan_fails();
    assert_says(
        &error,
        &[
            "main.tf line 4",
            r#""zip" is not one of "none", "gzip""#,
            "line 5",
            "not a Prometheus duration",
            "line 6",
            "not a series selector",
        ],
    );
    let error = terraform
        .config(&resource("collection {\n kubelet_scraping {\n interval = \"1s\"\n intervall = 1\n }\n}"))
        .plan_fails();
    assert_says(&error, &["\"intervall\" is not expected here"]);
    let idle = "collection {\n filter { match_one_of = [\"up\"] }\n}";
    assert_says(&terraform.config(&resource(idle)).plan(), &["The filter has no effect"]);
    assert!(!terraform.config(&resource(MATCHERS)).plan().contains("The filter has no effect"));
}

/// What GKE's empty server-side apply leaves: an object without `managedFields`, to which `kubectl patch` adds none.
fn untracked(legacy: &str) -> (Space, ObjectRef, Terraform) {
    let space = Space::default();
    let config = space.apply("addon-manager", &object("").replace(", labels: {by: gke}", ""));
    space.edit("kubectl-patch", &config, legacy);
    assert_eq!(space.field(&config, "metadata.managedFields"), Value::Null);
    (space.clone(), config, Terraform::new(&space))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tracked {
    Never,
    BeforeThePatch,
    AfterThePatch,
}

#[rstest]
fn what_nobody_is_known_to_have_set_goes_with_its_line(
    #[values(Tracked::Never, Tracked::BeforeThePatch, Tracked::AfterThePatch)] tracked: Tracked,
) {
    let (space, config, terraform) = untracked(
        "collection: {externalLabels: {cluster: c}, kubeletScraping: {interval: 60s, tlsInsecureSkipVerify: true}}",
    );
    let track_if = |now| (tracked == now).then(|| space.apply("addon-manager", &object("")));
    track_if(Tracked::BeforeThePatch);
    let original = space.field(&config, "collection");
    terraform.config(&resource(SCRAPING)).apply();
    terraform.destroy();
    assert_eq!(space.field(&config, "collection"), original);

    terraform.apply();
    track_if(Tracked::AfterThePatch);
    assert_says(&terraform.config(&resource("")).converge(), &["collection.kubeletScraping is deleted"]);
    assert_eq!(space.field(&config, "collection"), json!({ "externalLabels": { "cluster": "c" } }));
}

#[test]
fn what_nobody_owns_comes_back_if_nothing_is_adopted() {
    let (space, config, terraform) = untracked("collection: {kubeletScraping: {interval: 60s}}");
    terraform.config(&resource(&format!("adopt_from = []\n{SCRAPING}"))).apply();
    terraform.config(&resource("adopt_from = []")).converge();
    assert_eq!(space.field(&config, "collection.kubeletScraping.interval"), "60s");
}

#[test]
fn a_kubectl_patch_that_the_server_has_forgotten_is_still_adopted() {
    let (space, config, terraform) = setup();
    space.edit("kubectl-patch", &config, "collection: {kubeletScraping: {interval: 60s}}");
    super::crowd(&space, &config);
    terraform.config(&resource(SCRAPING)).apply();
    terraform.config(&resource("")).converge();
    assert_eq!(space.field(&config, "collection.kubeletScraping"), Value::Null);
}

/// Fills in what Managed Prometheus' webhook does, at every write.
fn operator_webhook(space: &Space) -> Webhook {
    Webhook::start(space, "operatorconfigs", |config| {
        for section in ["collection", "rules"] {
            for label in ["project_id", "location", "cluster"] {
                let value = &mut config[section]["externalLabels"][label];
                *value = value.as_str().unwrap_or("own").into();
            }
        }
        if config["collection"]["filter"].is_null() {
            config["collection"]["filter"] = json!({});
        }
    })
}

#[rstest]
#[case::the_operators_own_value("", "collection { external_labels = { cluster = \"own\" } }")]
#[case::another_value("", "rules { external_labels = { cluster = \"ours\", team = \"a\" } }")]
#[case::an_adopted_value(
    "collection: {externalLabels: {cluster: own}}",
    "collection { external_labels = { cluster = \"own\" } }"
)]
#[case::no_filter("", "absent = [\"/collection/filter\"]")]
#[case::a_filter("", MATCHERS)]
fn a_webhooks_default_is_a_default(#[case] legacy: &str, #[case] body: &str, #[values(false, true)] destroy: bool) {
    let (space, config, terraform) = setup();
    space.edit("kubectl-patch", &config, &object(legacy));
    let _webhook = operator_webhook(&space);
    terraform.config(&resource(body)).converge();
    if destroy {
        terraform.destroy();
    } else {
        terraform.config(&resource("")).converge();
    }
    let labels = json!({ "cluster": "own", "location": "own", "project_id": "own" });
    assert_eq!(space.field(&config, "collection"), json!({ "externalLabels": labels, "filter": {} }));
    assert_eq!(space.field(&config, "rules.externalLabels"), labels);
}

#[test]
fn a_filter_can_be_absent_under_the_webhook_and_a_label_that_it_fills_in_cannot() {
    let (space, config, terraform) = setup();
    let _webhook = operator_webhook(&space);
    let error = terraform.config(&resource("absent = [\"/rules/externalLabels/cluster\"]")).plan_fails();
    assert_says(&error, &["The patch has no effect", "rules.externalLabels.cluster"]);

    space.edit("someone", &config, "collection: {filter: {matchOneOf: [a]}}");
    terraform.config(&resource("absent = [\"/collection/filter\"]")).converge();
    assert_eq!(space.field(&config, "collection.filter"), json!({}));
    terraform.config(&resource(MATCHERS)).converge();
    terraform.config(&resource("absent = [\"/collection/filter\"]")).converge();
    terraform.destroy();
    assert_eq!(space.field(&config, "collection.filter"), json!({ "matchOneOf": ["a"] }));
}

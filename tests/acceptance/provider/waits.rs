//! `wait_for` and `depends-on`. No pod runs here, so the tests write the statuses that controllers would.

use kubesync_objects::ObjectRef;
use kubesync_tests::{Space, Terraform, assert_says};
use rstest::rstest;

use super::{GADGET, GADGETS, bundle, claim, config_map, deployment, manifest};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: it, namespace: $NS},
  spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}}";

const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: it, namespace: $NS}, spec: {
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}}}}";
const JOB_FAILED: &str = "status: {startTime: '2025-01-01T00:00:00Z', failed: 1, conditions: [
  {type: FailureTarget, status: 'True'}, {type: Failed, status: 'True', reason: BackoffLimitExceeded, message: too often}]}";
pub const JOB_COMPLETE: &str =
    "status: {startTime: '2025-01-01T00:00:00Z', completionTime: '2025-01-01T00:00:01Z', succeeded: 1,
  conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]}";
const STUCK: &str = "status: {observedGeneration: 1,
  conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded, message: too slow}]}";
const GIVEN_UP: &str = "The wait cannot succeed";

fn setup() -> (Space, Terraform) {
    let space = Space::default();
    (space.clone(), Terraform::new(&space))
}

fn report(space: &Space, target: &ObjectRef, status: &str) {
    space.wait(target, |_| true);
    space.edit("status", target, status);
}

fn dependent_of(reference: &str) -> String {
    let annotation = format!("annotations: {{config.kubernetes.io/depends-on: {reference}}}, namespace");
    config_map("dependent", "{}").replace("namespace", &annotation)
}

#[rstest]
#[case::failed_job(JOB, "conditions = [\"Complete\"]", JOB_FAILED, "BackoffLimitExceeded: too often")]
#[case::field_of_a_failed_job(JOB, "fields = { \"status.succeeded\" = 1 }", JOB_FAILED, "BackoffLimitExceeded")]
#[case::failure_of_a_complete_job(JOB, "conditions = [\"Failed\"]", JOB_COMPLETE, "it has finished")]
#[case::rollout(&deployment(), "rollout = true", STUCK, "ProgressDeadlineExceeded: too slow")]
#[case::evicted_pod(POD, "conditions = [\"Ready\"]", "status: {phase: Failed, reason: Evicted}", "Evicted")]
fn a_wait_that_cannot_succeed_ends_with_the_reason(
    #[case] object: &str,
    #[case] wait: &str,
    #[case] status: &str,
    #[case] reason: &str,
) {
    let (space, terraform) = setup();
    // A Pod is refused until its namespace has this account.
    space.apply("test", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}");
    let target = kubesync_objects::Object::try_from(space.yaml(object)).unwrap().reference();
    terraform.config(&manifest("it", object, &format!("wait_for {{\n{wait}\n}}")));
    assert_says(&terraform.apply_while(1, || report(&space, &target, status)), &[GIVEN_UP, reason]);
}

#[test]
fn a_wait_for_the_failure_itself_succeeds_and_a_data_source_sees_it_too() {
    let (space, terraform) = setup();
    let job = manifest("it", JOB, "wait_for { conditions = [\"Failed\"] }");
    terraform.config(&job).apply_while(0, || report(&space, &space.target("batch/v1/Job/it"), JOB_FAILED));
    let source = r#"data "kubesync_object" "job" {
      api_version = "batch/v1"
      kind        = "Job"
      namespace   = "$NS"
      name        = "it"
      wait_for { conditions = ["Complete"] }
    }"#;
    assert_says(&terraform.config(&(job + source)).plan_fails(), &[GIVEN_UP, "BackoffLimitExceeded"]);
}

#[test]
fn the_failure_of_an_earlier_rollout_does_not_end_the_wait_for_the_next() {
    let (space, terraform) = setup();
    terraform.config(&manifest("it", &deployment(), "")).apply();
    report(&space, &space.target("apps/v1/Deployment/web"), STUCK);
    let wait = "wait_for { rollout = true }\ntimeouts { update = \"3s\" }";
    terraform.config(&manifest("it", &deployment().replace("app:1", "app:2"), wait));
    assert_says(&terraform.apply_fails(), &["Timed out", "has not seen the latest spec"]);
}

#[rstest]
fn a_data_source_does_not_wait_for_a_version_that_is_gone(#[values("", "wait_for {}")] wait: &str) {
    let (_space, terraform) = setup();
    terraform.config(&format!(
        r#"data "kubesync_object" "it" {{
          api_version = "policy/v1beta1"
          kind        = "PodDisruptionBudget"
          name        = "it"
          {wait}
        }}"#
    ));
    assert_says(&terraform.plan_fails(), &["Unknown kind", "serves that kind in policy/v1"]);
}

#[test]
fn a_deletion_ends_the_wait() {
    let (space, terraform) = setup();
    let target = space.target("v1/ConfigMap/a");
    terraform.config(&manifest("it", &config_map("a", "{}"), "wait_for { conditions = [\"Never\"] }"));
    let output = terraform.apply_while(1, || {
        space.wait(&target, |_| true);
        space.delete(&target);
    });
    assert_says(&output, &[GIVEN_UP, "it was deleted"]);
}

#[test]
fn what_depends_on_a_claim_waits_until_it_is_bound() {
    let (space, terraform) = setup();
    let members = [claim("ReadWriteOnce"), dependent_of("/namespaces/$NS/PersistentVolumeClaim/data")];
    let members = members.each_ref().map(String::as_str);
    terraform.config(&bundle(&members, "timeouts { create = \"3s\" }"));
    assert_says(&terraform.apply_fails(), &["the claim is Pending, not Bound"]);
    assert!(!space.has("v1/ConfigMap/dependent"));
    report(&space, &space.target("v1/PersistentVolumeClaim/data"), "status: {phase: Bound}");
    terraform.config(&bundle(&members, "")).apply();
    assert!(space.has("v1/ConfigMap/dependent"));
}

#[test]
fn what_depends_on_a_failed_job_is_not_applied() {
    let (space, terraform) = setup();
    terraform.config(&bundle(&[JOB, &dependent_of("batch/namespaces/$NS/Job/it")], ""));
    let output = terraform.apply_while(1, || {
        let job = space.target("batch/v1/Job/it");
        report(&space, &job, "status: {startTime: '2025-01-01T00:00:00Z'}");
        report(&space, &job, JOB_FAILED);
    });
    assert_says(&output, &["BackoffLimitExceeded"]);
    assert!(!space.has("v1/ConfigMap/dependent"));
}

#[test]
fn a_crd_whose_names_are_taken_fails_with_the_clash_and_works_once_they_are_mended() {
    let (space, terraform) = setup();
    let named = |crd: &str, short: &str| crd.replace("names: {", &format!("names: {{shortNames: [{short}], "));
    let rival = space.apply("test", &named(&GADGETS.replace("adget", "izmo"), "g"));
    space.wait(&rival, |crd| crd["status"]["acceptedNames"]["shortNames"][0] == "g");
    let output = terraform.config(&bundle(&[&named(GADGETS, "g"), GADGET], "")).apply_fails();
    assert_says(&output, &["ShortNamesConflict", "\"g\" is already in use"]);
    terraform.config(&bundle(&[&named(GADGETS, "gd"), GADGET], "")).apply();
    assert!(space.has("$NS.acme.com/v1/Gadget/a"));
}

#[rstest]
#[case("Completed", 0)]
#[case("BackoffLimitExceeded", 1)]
fn a_job_that_has_expired_is_judged_by_its_events(#[case] reason: &str, #[case] code: i32) {
    let (space, terraform) = setup();
    let job = space.target("batch/v1/Job/it");
    terraform.config(&bundle(&[&JOB.replacen("spec: {", "spec: {ttlSecondsAfterFinished: 0,", 1)], "wait = true"));
    let output = terraform.apply_while(code, || {
        space.wait(&job, |_| true);
        let about = format!("{{kind: Job, namespace: $NS, name: it, uid: {}}}", space.field(&job, "metadata.uid"));
        let event = "apiVersion: v1, kind: Event, metadata: {name: end, namespace: $NS}";
        space.create("test", &format!("{{{event}, reason: {reason}, involvedObject: {about}}}"));
        space.delete(&job);
    });
    assert_eq!(output.contains(reason), code == 1, "{output}");
}

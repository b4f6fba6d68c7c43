use rstest::rstest;

use super::*;
use crate::Unmet;

/// An object of `apiVersion/Kind` at generation 2.
fn object(kind: &str, fields: &str) -> Object {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let mut json = crate::yaml::documents(&format!("{{{fields}}}")).unwrap().remove(0).content;
    (json["apiVersion"], json["kind"]) = (api_version.into(), kind.into());
    for (field, value) in [("name", serde_json::json!("a")), ("uid", "u".into()), ("generation", 2.into())] {
        json["metadata"][field] = value;
    }
    json.try_into().unwrap()
}

const DEPLOYMENT: &str = "apps/v1/Deployment";
const CRD: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition";
const ANVIL: &str = "acme.com/v1/Anvil";
const JOB: &str = "batch/v1/Job";
const READY: &str = "it is ready";
const NAME_CLASH: &str = "status: {conditions: [{type: NamesAccepted, status: 'False', reason: KindConflict}]}";

#[rstest]
#[case(DEPLOYMENT, "", "0 of 1 pods are created")]
#[case(DEPLOYMENT, "status: {replicas: 1}", "0 of 1 pods are updated")]
#[case(DEPLOYMENT, "status: {replicas: 1, updatedReplicas: 1}", "0 of 1 pods are available")]
#[case(DEPLOYMENT, "spec: {replicas: 0}, status: {replicas: 1}", "1 old pods are still there")]
#[case(DEPLOYMENT, "spec: {replicas: 0}", "it has no condition Available")]
#[case(DEPLOYMENT, "spec: {replicas: 0, progressDeadlineSeconds: 9}", "its new ReplicaSet is not available")]
#[case(DEPLOYMENT, "spec: {replicas: 0}, status: {conditions: [{type: Available, status: 'True'}]}", READY)]
#[case(
    DEPLOYMENT,
    "status: {conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded, message: slow}]}",
    "it has failed: condition Progressing is False: ProgressDeadlineExceeded: slow"
)]
#[case(
    DEPLOYMENT,
    "status: {observedGeneration: 1, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}",
    "its status is about generation 1, and the latest is 2"
)]
#[case("apps/v1/ReplicaSet", "status: {fullyLabeledReplicas: 1}", "0 of 1 pods are available")]
#[case("apps/v1/DaemonSet", "status: {desiredNumberScheduled: 0}", "its controller has not seen the latest spec")]
#[case("apps/v1/DaemonSet", "status: {observedGeneration: 2, desiredNumberScheduled: 2}", "0 of 2 pods are scheduled")]
#[case("apps/v1/DaemonSet", "status: {observedGeneration: 2, desiredNumberScheduled: 0}", READY)]
#[case(
    "apps/v1/StatefulSet",
    "spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}},
     status: {replicas: 2, readyReplicas: 2, updatedReplicas: 1}",
    READY
)]
#[case(
    "apps/v1/StatefulSet",
    "status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}",
    "its pods are not at the latest revision"
)]
#[case(JOB, "", "it has not started")]
#[case(JOB, "status: {conditions: [{type: Complete, status: 'True'}]}", READY)]
#[case(
    JOB,
    "status: {conditions: [{type: Failed, status: 'True', reason: DeadlineExceeded}]}",
    "it has failed: condition Failed is True: DeadlineExceeded"
)]
#[case("v1/Pod", "status: {phase: Succeeded}", READY)]
#[case("v1/Pod", "status: {phase: Running}", "it is running, and not ready")]
#[case(
    "v1/Pod",
    "status: {phase: Running, containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff}}}]}",
    "it has failed: container app is in CrashLoopBackOff"
)]
#[case(
    "v1/Pod",
    "metadata: {creationTimestamp: '2020-01-01T00:00:00Z'},
     status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}",
    "it has failed: condition PodScheduled is False: Unschedulable"
)]
#[case(
    "v1/Pod",
    "metadata: {creationTimestamp: '2999-01-01T00:00:00Z'},
     status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}",
    "condition PodScheduled is False: Unschedulable"
)]
#[case("v1/PersistentVolumeClaim", "status: {phase: Pending}", "the claim is Pending, not Bound")]
#[case("v1/PersistentVolumeClaim", "status: {phase: Bound}", READY)]
#[case("v1/Service", "spec: {type: LoadBalancer}", "it has no cluster IP")]
#[case(CRD, NAME_CLASH, "it has failed: condition NamesAccepted is False: KindConflict")]
#[case(
    CRD,
    "status: {conditions: [{type: Established, status: 'False', reason: Installing}]}",
    "condition Established is False, not True: Installing"
)]
#[case(ANVIL, "", READY)]
#[case(
    ANVIL,
    "status: {conditions: [{type: Ready, status: 'False', message: cold}]}",
    "condition Ready is False: cold"
)]
#[case(ANVIL, "status: {conditions: [{type: Reconciling, status: 'True'}]}", "condition Reconciling is True")]
#[case(ANVIL, "status: {conditions: [{type: Stalled, status: 'True'}]}", "it has failed: condition Stalled is True")]
#[case(ANVIL, "metadata: {deletionTimestamp: now, finalizers: [a]}", "it is being deleted, and finalizers hold it: a")]
fn both_rules_give_the_status_with_its_reason(#[case] kind: &str, #[case] fields: &str, #[case] verdict: &str) {
    for rules in [Rules::Kstatus, Rules::Strict] {
        assert_eq!(status(&object(kind, fields), rules).to_string(), verdict, "{rules:?}");
    }
}

#[rstest]
#[case(JOB, "status: {startTime: now}", "it has not completed")]
#[case(JOB, "spec: {suspend: true}, status: {conditions: [{type: Suspended, status: 'True'}]}", "it is suspended")]
#[case(
    "v1/Pod",
    "status: {phase: Failed, containerStatuses: [{name: app, state: {terminated: {exitCode: 3, message: hunter2}}}]}",
    "it has failed: its phase is Failed: container app exited with 3 (Error)"
)]
#[case("apps/v1/StatefulSet", "spec: {updateStrategy: {type: OnDelete}}", "0 of 1 pods are created")]
#[case("apiregistration.k8s.io/v1/APIService", "", "it has no condition Available")]
#[case(ANVIL, "status: {conditions: [{type: Failed, status: 'True'}]}", "it has failed: condition Failed is True")]
#[case(
    ANVIL,
    "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
    "condition Ready is about an earlier generation"
)]
fn the_strict_rules_doubt_what_kstatus_calls_current(#[case] kind: &str, #[case] fields: &str, #[case] why: &str) {
    let object = object(kind, fields);
    assert_eq!(status(&object, Rules::Kstatus), Status::Current);
    assert_eq!(ready(&object), Err(why.to_owned()));
}

#[test]
fn a_job_that_completed_and_is_expiring_is_ready() {
    let fields = "metadata: {deletionTimestamp: now}, status: {conditions: [{type: Complete, status: 'True'}]}";
    assert_eq!(ready(&object(JOB, &format!("spec: {{ttlSecondsAfterFinished: 0}}, {fields}"))), Ok(()));
    assert!(matches!(status(&object(JOB, fields), Rules::Strict), Status::Terminating(_)));
}

#[rstest]
#[case("", Err("its controller has not seen the latest spec"))]
#[case("status: {observedGeneration: 2, replicas: 1}", Err("0 of 1 pods are updated"))]
#[case("status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1}", Err("1 old pods are still there"))]
#[case("status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1}", Err("0 of 1 pods are available"))]
#[case("spec: {replicas: 0}, status: {observedGeneration: 2}", Ok(()))]
fn a_rollout_says_what_is_missing(#[case] fields: &str, #[case] verdict: Result<(), &str>) {
    assert_eq!(rolled_out(&object(DEPLOYMENT, fields)), verdict.map_err(str::to_owned));
}

#[test]
fn a_deletion_ends_the_wait_for_what_was_written_but_not_the_wait_for_a_name() {
    let written = object(ANVIL, "");
    let leaving = object(ANVIL, "metadata: {deletionTimestamp: now}");
    let mut successor = written.clone();
    successor.json_mut()["metadata"]["uid"] = "another".into();
    let (ours, any) = (Tracker::of(&written, Rules::Strict), Tracker::by_name(Rules::Strict));
    for live in [None, Some(&leaving)] {
        assert!(matches!(ours.ready(live), Err(Unmet::Never(_))));
        assert!(matches!(any.ready(live), Err(Unmet::NotYet(_))));
    }
    assert!(matches!(ours.ready(Some(&successor)), Err(Unmet::Never(_))));
    assert!(any.ready(Some(&successor)).is_ok());
}

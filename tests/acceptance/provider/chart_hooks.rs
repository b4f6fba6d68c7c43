//! A chart's hooks and waits: beside Helm's where pods run, and with Jobs that the test ends where none do.

use std::future::ready;

use futures::StreamExt as _;
use kubesync_infra::cluster::{Backend, kind::Options};
use kubesync_objects::{Change, Object, Selector, readiness::has_finished};
use kubesync_tests::{Sandbox, Space, Terraform, World, assert_says, block_on};

use super::{
    charts::{chart, copy_chart, helm, write_chart},
    deployment, setup,
};
use crate::infra::{kind, pods::image_of};

const END: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: end}, spec: {suspend: true,
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}}}}";

/// Runs `act`, and tells in order which Jobs and Deployments were made, changed and deleted, and which Jobs ended.
fn story(space: &Space, act: impl FnOnce()) -> Vec<String> {
    let (cluster, selector) =
        (space.cluster(), Selector { namespace: Some(space.namespace.clone()), ..Selector::default() });
    let watches = [("batch/v1", "Job"), ("apps/v1", "Deployment")].map(|(version, kind)| {
        let mut watch = cluster.watch(&block_on(cluster.kind(version, kind)).unwrap(), &selector).boxed();
        assert!(matches!(block_on(watch.next()), Some(Change::Listed(_))));
        watch
    });
    act();
    for end in [
        END,
        &deployment().replace("name: web", "name: end").replace("spec: {selector", "spec: {replicas: 0, selector"),
    ] {
        space.apply("test", end);
    }
    let mut events = std::collections::BTreeMap::new();
    for mut watch in watches {
        loop {
            let (object, what): (Object, _) = match block_on(watch.next()).unwrap() {
                Change::Applied(object) if object.name() == "end" => break,
                Change::Applied(job) if job.kind() == "Job" && has_finished(&job) => (job, "ended".to_owned()),
                Change::Applied(object) if object.is_terminating() => continue,
                Change::Applied(object) => {
                    (object.clone(), format!("written {}", object.json()["metadata"]["generation"]))
                }
                Change::Deleted(object) => (object, "deleted".to_owned()),
                Change::Listed(_) | Change::Broken(_) => panic!("the watch broke"),
            };
            let revision: u64 = object.resource_version().parse().unwrap();
            events
                .entry((object.uid().to_owned(), what.clone()))
                .or_insert((revision, format!("{} {what}", object.name())));
        }
    }
    let mut events: Vec<_> = events.into_values().collect();
    events.sort();
    events.into_iter().map(|(_, line)| line).collect()
}

#[test]
#[cfg_attr(not(has = "kind"), ignore = "needs Docker, and KUBESYNC_TEST_KIND")]
fn on_kind_hooks_run_and_waits_end_as_with_helm() {
    let _turn = block_on(kind::turn());
    let image = image_of(&Sandbox::default(), &["/bin/sh".into(), "/bin/sleep".into()]);
    let world = World::on(&Backend::Kind(Options { load_images: vec![image.0.clone()], ..Options::default() }));
    let [ours, helms] = [(); 2].map(|()| Space::in_world(world.clone()));
    let terraform = Terraform::new(&ours);
    copy_chart("hooked", &ours, &terraform);
    let values = |failing: &str| format!("{{image: '{}', failing: {failing}}}", image.0);
    let steps = [("install", "none", 0), ("upgrade", "a-second", 1), ("upgrade", "after", 1), ("upgrade", "nobody", 0)];

    let (our_story, helms_story) = std::thread::scope(|scope| {
        let by_helm = scope.spawn(|| {
            story(&helms, || {
                for (verb, failing, code) in steps {
                    Terraform::finished(
                        &helm(&helms, &terraform, verb, Some(&values(failing))).arg("--wait").output().unwrap(),
                        code,
                    );
                }
                Terraform::finished(&helm(&helms, &terraform, "uninstall", None).arg("--wait").output().unwrap(), 0);
            })
        });
        let by_us = story(&ours, || {
            for (_, failing, code) in steps {
                let said = terraform
                    .config(&chart(&values(failing), "", "wait = true"))
                    .run(&["apply", "-auto-approve"], code);
                assert_eq!(said.contains("BackoffLimitExceeded"), code == 1, "{said}");
            }
            terraform.assert_settled();
            assert_says(&terraform.destroy(), &["The chart's hooks are left in place", "/b-first"]);
        });
        (by_us, by_helm.join().unwrap())
    });
    assert_eq!(our_story, helms_story);
    assert_eq!(our_story[..3], ["b-first written 1", "b-first ended", "a-second written 1"]);

    let said = terraform.config(&chart("hangs: true", "hooks = false", "wait = true")).apply_while(1, || {
        let (cluster, namespace) = (ours.cluster(), Some(ours.namespace.clone()));
        let selector = Selector { namespace, fields: Some("reason=ErrImageNeverPull".into()), ..Selector::default() };
        let events = cluster.watch(&block_on(cluster.kind("v1", "Event")).unwrap(), &selector);
        let is_there = |change: Change| ready(!matches!(change, Change::Listed(listed) if listed.is_empty()));
        block_on(cluster.deadline().run(events.any(is_there))).unwrap();
        ours.edit("test", &ours.target("apps/v1/Deployment/web"), "spec: {progressDeadlineSeconds: 1}");
    });
    assert_says(&said, &["did not become ready", "/web", "ProgressDeadlineExceeded", "ErrImageNeverPull"]);
}

#[test]
fn a_hook_that_fails_stops_the_install_and_a_repair_runs_none() {
    const FAILED: &str = "status: {startTime: '2025-01-01T00:00:00Z', failed: 1, conditions: [
      {type: FailureTarget, status: 'True'}, {type: Failed, status: 'True', reason: BackoffLimitExceeded}]}";
    let (space, terraform) = setup();
    copy_chart("hooked", &space, &terraform);
    let (first, web) = (space.target("batch/v1/Job/b-first"), "apps/v1/Deployment/web");
    let said = terraform.config(&chart("{}", "", "")).apply_while(1, || {
        space.wait(&first, |_| true);
        space.edit("status", &first, FAILED);
    });
    assert_says(
        &said,
        &["(pre-install hooks)\" = <<-EOT Job b-first Job a-second", "A pre-install hook did not succeed"],
    );
    assert_eq!([space.has(web), space.has("batch/v1/Job/a-second")], [false; 2]);

    terraform.config(&chart("{}", "hooks = false", "")).converge();
    space.delete(&space.target(web));
    terraform.config(&chart("{}", "", "")).converge();
    assert_eq!([space.has(web), space.has("batch/v1/Job/a-second")], [true, false]);
}

#[test]
fn a_job_that_asks_to_be_kept_runs_again_and_a_lost_rendering_is_no_silent_skip() {
    let (space, terraform) = setup();
    let marks = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/resource-policy: keep}";
    write_chart(
        &terraform,
        &format!(
            "{}\n---\n{}",
            END.replace("name: end", &format!("name: it, {marks}")).replace("suspend: true,", ""),
            space.expand(&deployment())
        ),
    );
    let (job, mut last) = (space.target("batch/v1/Job/it"), serde_json::Value::Null);
    for values in ["{a: 1}", "{a: 2}"] {
        terraform.config(&chart(values, "", "")).apply_while(0, || {
            space.wait(&job, |live| live["metadata"]["uid"] != last);
            space.edit("status", &job, super::waits::JOB_COMPLETE);
        });
        last = space.field(&job, "metadata.uid");
    }

    for secret in super::paths::renderings(&space) {
        space.delete(&secret);
    }
    assert_says(&terraform.run(&["plan", "-destroy"], 0), &["The chart's delete hooks cannot run"]);
}

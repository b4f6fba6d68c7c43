//! The provider is killed at every request of a create, an update and a destroy.

use std::sync::Arc;

use kubesync_objects::Selector;
use kubesync_tests::{Fault, Relay, Space, Terraform, block_on};
use rstest::rstest;

use super::{deployment, patch};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Create,
    Update,
    Destroy,
}

struct Case {
    object: String,
    target: &'static str,
    first: &'static str,
    second: &'static str,
}

fn workload() -> Case {
    Case {
        object: deployment().replace("image:", "env: [{name: A, value: a}, {name: B, value: b}], image:"),
        target: "apps/v1/Deployment/web",
        first: r#"patch = "{spec: {replicas: 3, template: {spec: {containers: [{name: app, image: 'app:2', env: [{name: A, $patch: delete}]}]}}}}""#,
        second: r#"patch = { metadata = { labels = { team = "a" } }, spec = { replicas = 4 } }"#,
    }
}

fn secret() -> Case {
    Case {
        object: "{apiVersion: v1, kind: Secret, metadata: {name: web}, data: {a: b2xk, b: b2xk}}".to_owned(),
        target: "v1/Secret/web",
        first: r#"patch = { stringData = { a = "new", c = "new" } }"#,
        second: r#"patch = { stringData = { b = "new" } }"#,
    }
}

fn embedded() -> Case {
    Case {
        object: r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a: "- k: old # theirs\n"}}"#
            .to_owned(),
        target: "v1/ConfigMap/web",
        first: r#"embedded = [{ field = "/data/a", key = "k", items = [{ k = "old", v = 1 }, { k = "new" }] }]"#,
        second: r#"embedded = [{ field = "/data/b", entries = { made = true } }]"#,
    }
}

#[rstest]
fn the_next_apply_and_a_destroy_still_end_at_the_original(
    #[values(workload(), secret(), embedded())] case: Case,
    #[values(Phase::Create, Phase::Update, Phase::Destroy)] phase: Phase,
) {
    let space = Space::default();
    let (terraform, relay, target) =
        (Terraform::new(&space), Relay::start(&space), space.apply("vendor", &case.object));
    let original = space.snapshot(&target);
    let [first, second] = [case.first, case.second].map(|body| patch("it", case.target, body));
    terraform.connect(&relay.settings());

    for fatal in 1.. {
        terraform.config(&first);
        if phase != Phase::Create {
            terraform.apply();
        }
        if phase == Phase::Update {
            terraform.config(&second);
        }
        terraform.run(&["plan", "-out=plan", &format!("-destroy={}", phase == Phase::Destroy)], 0);
        let kill = Arc::new(terraform.signaller("KILL"));
        relay.decide(move |number, _| if number == fatal { Fault::Then(kill.clone()) } else { Fault::None });
        let succeeded = terraform.command(&["apply", "plan"]).output().unwrap().status.success();
        let requests = relay.take();
        assert_eq!(succeeded, requests.len() < fatal, "{requests:#?}");

        // After a killed destroy, people run either the destroy or an apply next.
        if phase != Phase::Destroy || fatal % 2 == 0 {
            terraform.apply();
        }
        terraform.destroy();
        assert_eq!(space.snapshot(&target), original, "killed at the last of {requests:#?}");
        let (cluster, within) =
            (space.cluster(), Selector { namespace: target.namespace.clone(), ..Selector::default() });
        let secrets = block_on(async { cluster.list(&cluster.kind("v1", "Secret").await?, &within).await }).unwrap();
        assert!(secrets.iter().all(|secret| secret.name() == "web"), "{secrets:?} after {requests:#?}");
        if succeeded {
            assert!(fatal > 3, "{requests:#?}");
            break;
        }
    }
}

use assert_cmd::prelude::*;
use rstest::rstest;

use super::*;

const JUNIT: &str = "artifacts/junit_local-builtin.xml";

#[test]
fn a_wrong_expectation_exits_1_and_every_report_shows_wanted_against_found() {
    let sandbox = with_scenarios(&[("a", &[SYNC]), ("b", &[SYNC, WRONG]), ("c", &[SYNC])]);
    let github = [("GITHUB_ACTIONS", "true"), ("GITHUB_STEP_SUMMARY", "summary.md"), ("BUILD_ID", "42")];
    let run = printed(&kubesync(&sandbox, "run e2e --fail-fast --retries 1").envs(github).assert().code(1));

    for report in [&run, &sandbox.read(JUNIT), &sandbox.read("artifacts/report.html"), &sandbox.read("summary.md")] {
        assert_says(report, &["e2e/b.yaml:6", "green", "blue"]);
    }
    assert_says(&run, &["\n::error file=e2e/b.yaml,line=6,", "Failed: 1 failed, 1 passed, 1 skipped"]);
    assert_eq!(
        junit(&sandbox, JUNIT),
        ["set-up passed", "a passed", "b failed", "b failed", "teardown passed", "c skipped"]
    );
    assert_says(
        &sandbox.read("artifacts/metadata.json"),
        &[r#""build": "42""#, r#""failed": "1""#, r#""kubernetes": "v1."#],
    );
    assert_eq!(sandbox.entries().len(), 0);
}

#[test]
fn no_artifact_holds_a_credential_or_a_secrets_value() {
    let secret = |value| {
        format!(
            "{{ apiVersion: v1, kind: Secret, metadata: {{ name: s, namespace: shop }}, data: {{ key: {value} }} }}"
        )
    };
    let (stored, wanted) = ("aHVudGVyMmh1bnRlcjI=", "c3dvcmRmaXNoc3dvcmQ=");
    let steps = format!(
        "\n  - commit: {{ write: {{ s.yaml: {} }} }}\n  - synced: {{}}\n  - {{ expect: {}, timeout: 1s }}",
        secret(stored),
        secret(wanted)
    );
    let sandbox = with_scenarios(&[("leaks", &[&steps])]);
    // The kept cluster shows which credentials there were.
    let run = printed(&kubesync(&sandbox, "run e2e --keep").env("ARTIFACTS", "out").assert().code(1));
    let [kept] = &sandbox.entries()[..] else { panic!("one cluster should be kept") };
    assert_says(&run, &[&format!("kubesync down {}", kept.record.name)]);
    assert_eq!(kept.stopped_parts().unwrap(), Vec::<String>::new());
    let credential = |file, key| {
        let config: serde_json::Value = serde_json::from_str(&files::read(&kept.folder.join(file)).unwrap()).unwrap();
        config["users"][0]["user"][key].as_str().unwrap().to_owned()
    };
    let (key, token) = (credential("kubeconfig", "client-key-data"), credential("engine.kubeconfig", "token"));

    let artifacts = files_in(&sandbox.path("out"));
    assert!(artifacts.iter().any(|path| path.ends_with("engine.log")), "{artifacts:?}");
    for text in artifacts.iter().map(|path| files::read(path).unwrap()).chain([run]) {
        for hidden in [stored, wanted, "hunter2", "swordfish", "PRIVATE KEY", &key, &token] {
            assert!(!text.contains(hidden), "{hidden} is in:\n{text}");
        }
    }
}

#[test]
fn shards_and_workers_play_each_selected_scenario_once_a_round_and_report_merges_them() {
    let sandbox = with_scenarios(&["a", "b", "c", "d", "e"].map(|name| (name, &[SYNC][..])));
    let selection = "--tag a --tag b --tag c --tag d";
    for shard in [1, 2] {
        let args =
            format!("run e2e {selection} --shard {shard}/2 --jobs {shard} --repeat 2 --artifacts shards/{shard}");
        kubesync(&sandbox, &args).assert().success();
    }

    let report = printed(&kubesync(&sandbox, "report shards --artifacts merged").assert().success());
    assert_says(&report, &["2/2 (100%)", "Passed: 4 passed"]);
    let mut cases = junit(&sandbox, "merged/junit_local-builtin.xml");
    cases.sort();
    let times = [("a", 2), ("b", 2), ("c", 2), ("d", 2), ("set-up", 3), ("teardown", 3)];
    assert_eq!(
        cases,
        times.iter().flat_map(|(name, times)| vec![format!("{name} passed"); *times]).collect::<Vec<_>>()
    );
    let partial = printed(&kubesync(&sandbox, "report shards/1 --artifacts partial").assert());
    assert_says(&partial, &["shard 2/2 is missing"]);
}

#[test]
fn a_cluster_that_does_not_start_exits_3_and_is_a_failed_case() {
    let sandbox = with_scenarios(&[("a", &[SYNC])]);
    files::write_program(&sandbox.path("tools/etcd"), b"#!/bin/sh\necho the disk is full >&2\nexit 1\n").unwrap();
    let others = std::env::var("KUBESYNC_TOOLS").unwrap_or_default();
    let with_bad_etcd =
        |args| kubesync(&sandbox, args).env("KUBESYNC_TOOLS", format!("tools:{others}")).assert().code(3);

    assert_says(&printed(&with_bad_etcd("run e2e")), &["etcd has exited", "the disk is full"]);
    assert_eq!(junit(&sandbox, JUNIT), ["set-up failed", "teardown passed", "a skipped", "completion failed"]);
    assert_says(&printed(&with_bad_etcd("doctor")), &["PROBLEM  etcd", "the disk is full"]);
}

#[test]
fn a_scenario_that_needs_pods_is_skipped_with_the_reason_and_starts_no_cluster() {
    let sandbox = Sandbox::default();
    sandbox.write("pods.yaml", format!("name: pods\nrequires: [pods]\nsteps:{SYNC}"));
    assert_says(&printed(&kubesync(&sandbox, "run pods.yaml").assert().success()), &["needs pods"]);
    assert_eq!(junit(&sandbox, JUNIT), ["pods skipped"]);
}

#[rstest]
#[case("run e2e --filter nothing", "no scenario is selected")]
#[case("run e2e --tag smokes", "did you mean `smoke`?")]
#[case("run missing.yaml", "missing.yaml")]
#[case("run e2e --shard 3/2", "I from 1 to N")]
#[case("run e2e --cluster existing --engine builtin", "--kubeconfig")]
#[case("run e2e --cluster existing --kubeconfig e2e/smoke.yaml", "--engine")]
#[case("run e2e --cluster existing --kubeconfig e2e/smoke.yaml --engine builtin --jobs 2", "not an existing one")]
#[case("run e2e --kubeconfig e2e/smoke.yaml", "go together")]
#[case("run e2e --kind-workers 1", "need --cluster kind")]
#[case("run e2e --engine installed", "needs --cluster existing")]
#[case("run e2e --engine config-sync --config-sync-manifest e2e/smoke.yaml", "needs pods")]
#[case("up ../dev", "is not a name")]
#[case("report e2e", "not the artifacts folder of a run")]
fn bad_usage_exits_2_and_starts_nothing(#[case] args: &str, #[case] cause: &str) {
    let sandbox = with_scenarios(&[("smoke", &[SYNC])]);
    assert_says(&printed(&kubesync(&sandbox, args).assert().code(2)), &[cause]);
    assert!(!sandbox.path("ledger").exists() && !sandbox.path("artifacts").exists());
}

#[test]
fn a_run_on_this_machine_needs_no_proxy_whatever_the_environment_says() {
    let (sandbox, (proxy, _socket)) = (Sandbox::default(), crate::connections::closed_port());
    let variables = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, format!("http://{proxy}")));
    // These go through the gates, a git server with TLS, and the engine's metrics.
    let mut run =
        kubesync(&sandbox, "run --filter burst-of-429s --filter bad-branch-is-reported --filter token-logs-in");
    let run = run.envs(variables).env_remove("NO_PROXY").env_remove("no_proxy").assert().success();
    assert_says(&printed(&run), &["3 passed"]);
}

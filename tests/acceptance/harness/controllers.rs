//! Suites whose controllers know nothing of us, and processes that end in the middle of a scenario.

use std::process::Command;

use kubesync_infra::tools::{Tool, Tools};
use kubesync_tests::{Sandbox, block_on, in_repository, kubesync_program};
use rstest::rstest;

use super::{assert_says, exits, said_of};

/// `kubesync run`, with the example operator and kube-controller-manager on PATH.
fn run(sandbox: &Sandbox, args: &[&str]) -> Command {
    let manager = block_on(Tools::from_env().unwrap().require(Tool::KubeControllerManager)).unwrap();
    let folders = [kubesync_program().with_file_name("examples"), manager.with_file_name("")];
    let path = std::env::var_os("PATH").unwrap();
    let mut command = sandbox.kubesync(["run"].iter().chain(args));
    command.env("PATH", std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&path))).unwrap());
    command
}

#[test]
fn the_deployment_controller_is_gated_faulted_restarted_and_scraped() {
    let suite = in_repository("harness/examples/deployments");
    assert_says(&exits(0, run(&Sandbox::default(), &[suite.to_str().unwrap()])), &["3 passed"]);
}

#[test]
fn the_example_operators_race_is_missed_by_a_plain_run_and_found_and_replayed_by_exploring() {
    let (sandbox, suite) = (Sandbox::default(), in_repository("harness/examples/operator"));
    let suite = suite.to_str().unwrap();
    assert_says(&exits(0, run(&sandbox, &[suite, "--repeat", "3"])), &["1 passed"]);
    let found = said_of(
        &exits(1, run(&sandbox, &[suite, "--explore", "20", "--seed", "1"])),
        "failed",
        "an-order-gets-one-ticket",
    );
    assert_says(&found, &["extra: ticket-", "disturbance:"]);
    let replay: Vec<_> = found.split_once("kubesync run ").unwrap().1.lines().next().unwrap().split(' ').collect();
    assert_says(&exits(1, run(&sandbox, &replay)), &["extra: ticket-"]);
}

#[test]
fn init_writes_a_suite_for_a_controller_and_a_crash_fails_it() {
    let sandbox = Sandbox::default();
    let crds = in_repository("harness/examples/operator/orders.yaml");
    exits(
        0,
        sandbox.kubesync([
            "init",
            "--crds",
            crds.to_str().unwrap(),
            "--",
            "sh",
            "-c",
            "echo $$ >pid; echo up; exec operator",
        ]),
    );
    sandbox.write(
        "e2e/second.yaml",
        "name: crash\nsteps:\n- restart: {}\n- logs: {contains: up}\n- script: kill $(cat pid); sleep 600
finally: [script: sleep 1; touch tidied]",
    );
    let console = exits(1, run(&sandbox, &["e2e"]));
    said_of(&console, "passed", "first");
    assert_says(&said_of(&console, "failed", "crash"), &["controller-controller has exited"]);
    assert!(sandbox.path("e2e/tidied").exists(), "the crash cut `finally` short");
}

#[rstest]
fn a_process_that_is_killed_is_named_and_not_blamed_on_the_scenario(#[values("etcd", "engine")] process: &str) {
    let sandbox = Sandbox::default();
    let kill = format!("kill -s KILL -- -$(cat \"$(dirname \"$KUBECONFIG\")/{process}.pid\")");
    sandbox.write(
        "s.yaml",
        format!("name: s\nsteps:\n- script: {kill}\n- commit: {{write: {{README: x}}}}\n- synced: {{}}"),
    );
    let console = exits(3, sandbox.kubesync(["run", "s.yaml"]));
    assert_says(&said_of(&console, "broken", "s"), &[&format!("{process} has exited")]);
    assert!(console.lines().count() < 40, "{console}");
}

#[test]
fn a_controller_can_neither_fake_a_pass_nor_leak_a_secret_nor_lose_the_set_up() {
    // It logs the Secret, and swaps the ConfigMap `a` for `b` once it sees `go`.
    const CONTROLLER: &str = "while ! kubectl get secret s -o jsonpath={.data.k}; do :; done
until kubectl get configmap go; do :; done; kubectl delete configmap a; kubectl create configmap b; exec sleep 600";
    let (sandbox, map) = (Sandbox::default(), |name| super::config_map("default", name, ""));
    let kubectl = block_on(Tools::from_env().unwrap().require(Tool::Kubectl)).unwrap();
    sandbox.write("e2e/controller.sh", CONTROLLER.replace("kubectl", kubectl.to_str().unwrap()));
    let suite = format!(
        "engine: none\nsetup: [apply: {}]\ncontrollers: [{{name: it, command: [sh, controller.sh]}}]",
        map("shared")
    );
    sandbox.write("e2e/kubesync.yaml", suite);
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: default}, stringData: {k: swordfish}}";
    let (a, b, go, shared) = (map("a"), map("b"), map("go"), map("shared"));
    sandbox.write(
        "e2e/all.yaml",
        format!(
            "{{name: first, steps: [script: kubectl label configmap shared seen=yes]}}
---\n{{name: second, steps: [expect: {shared}]}}
---\n{{name: third, steps: [apply: [{secret}, {a}, {go}], {{expect: [{a}, {b}], timeout: 5s}}]}}"
        ),
    );
    let console = exits(1, run(&sandbox, &["e2e"]));
    said_of(&console, "passed", "second");
    said_of(&console, "failed", "third");
    let logs = walkdir::WalkDir::new(sandbox.path("artifacts/logs")).into_iter().flatten();
    let log =
        std::fs::read_to_string(logs.into_iter().find(|it| it.file_name() == "controller-it.log").unwrap().path())
            .unwrap();
    assert!(log.contains("(hidden)") && !log.contains("c3dvcmRmaXNo"), "{log}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /dev/full")]
fn output_that_cannot_be_written_is_no_success() {
    let mut schema = Sandbox::default().kubesync(["schema"]);
    schema.current_dir("/").stdout(std::fs::File::create("/dev/full").unwrap());
    assert_says(&exits(3, schema), &["cannot write the output"]);
}

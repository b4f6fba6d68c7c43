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
        "name: crash\nsteps:\n- restart: {}\n- logs: {contains: up}\n- script: kill $(cat pid); sleep 600",
    );
    let console = exits(1, run(&sandbox, &["e2e"]));
    said_of(&console, "passed", "first");
    assert_says(&said_of(&console, "failed", "crash"), &["controller-controller has exited"]);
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

//! Scenarios, the built-in engine and `kubesync verify`.

mod controllers;
mod existing;
mod files;
mod language;
mod publishing;
mod steps;
mod suite;
mod verify;

use std::process::Command;

use kubesync_tests::assert_says;

/// Runs the command, requires the exit code, and gives all that it printed.
#[track_caller]
fn exits(code: i32, mut command: Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

/// A ConfigMap on one line. `rest` follows its metadata.
fn config_map(namespace: &str, name: &str, rest: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: {namespace}}}, {rest}}}")
}

/// All that a run's console says beneath a scenario, which must have had that verdict.
#[track_caller]
fn said_of(console: &str, verdict: &str, name: &str) -> String {
    let mut lines = console.lines().skip_while(|line| !line.starts_with(&format!("{verdict:11} {name} (")));
    assert!(lines.next().is_some(), "{name} has not {verdict}:\n{console}");
    lines.take_while(|line| line.starts_with("  |")).collect::<Vec<_>>().join("\n")
}

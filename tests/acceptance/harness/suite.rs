//! The built-in suite, which is also the built-in engine's test.

use kubesync_tests::Sandbox;
use serde_json::json;

use super::{assert_says, config_map, exits};

fn commit_of_many() -> String {
    format!("commit: {{copies: 40, write: {{'c${{index}}.yaml': {}}}}}", config_map("shop", "'c${index}'", ""))
}

#[test]
fn the_suite_passes_and_skips_only_what_the_local_cluster_cannot_do() {
    let text = exits(0, Sandbox::default().kubesync(["run"]));
    let lines = |start| text.lines().filter(move |line| line.starts_with(start));
    assert!(lines("passed ").count() > 200, "{text}");
    // The scenarios with 300 CRDs and with the system's Namespaces use their clusters up.
    assert_eq!(lines("passed      set-up").count(), 3, "a scenario did not leave its cluster clean:\n{text}");
    for skipped in lines("skipped ") {
        assert!(skipped.contains("needs pods") || skipped.contains("needs the real Config Sync"), "{skipped}");
    }
}

#[test]
fn the_engine_ends_in_the_same_state_however_it_is_disturbed() {
    let explore = ["run", "--filter", "renamed-object", "--explore", "6", "--seed", "1"];
    assert_says(&exits(0, Sandbox::default().kubesync(explore)), &["6 runs ended alike", "1 passed"]);
}

#[test]
fn the_providers_random_marks_are_no_difference_between_runs() {
    let sandbox = Sandbox::default();
    let module = r#"
        resource "kubesync_manifest" "own" {
          manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "own", namespace = "default" } }
        }
        resource "kubesync_patch" "theirs" {
          api_version = "v1"
          kind        = "ConfigMap"
          name        = "theirs"
          patch       = { data = { a = "b" } }
        }"#;
    // A script has all new objects compared. The commit gives the engine requests that come in every run.
    let steps = [
        format!("apply: {}", config_map("default", "theirs", "")),
        format!("terraform: {{action: apply, config: {}}}", json!(module)),
        "script: 'true'".to_owned(),
        commit_of_many(),
        "synced: {}".to_owned(),
    ];
    sandbox.write("marks.yaml", format!("name: marks\nsteps:\n- {}\n", steps.join("\n- ")));
    let explore = ["run", "marks.yaml", "--explore", "2", "--seed", "1"];
    assert_says(&exits(0, sandbox.kubesync(explore)), &["2 runs ended alike", "1 passed"]);
}

#[test]
fn a_disturbance_that_changes_the_result_is_shown_with_a_command_that_replays_it() {
    let sandbox = Sandbox::default();
    // It holds only if the engine's every write succeeds at once.
    let step = "metric: {name: config_sync_apply_operations_total, labels: {status: error}, equals: 0, timeout: 2s}";
    let commit = commit_of_many();
    sandbox.write("it's.yaml", format!("name: brittle\nsteps:\n- {commit}\n- synced: {{}}\n- {step}\n"));
    let text = exits(1, sandbox.kubesync(["run", "it's.yaml", "--explore", "30", "--seed", "1"]));
    let line_after = |text: &str, title| {
        let line = text.lines().skip_while(|line| !line.ends_with(title)).nth(1).unwrap_or_else(|| panic!("{text}"));
        line.trim_start_matches([' ', '|']).to_owned()
    };

    let mut replay = sandbox.command("sh");
    let command = line_after(&text, "replay:").replacen("kubesync", "\"$0\"", 1);
    replay.args(["-c", &command]).arg(kubesync_tests::kubesync_program());
    assert_eq!(line_after(&exits(1, replay), "disturbance:"), line_after(&text, "disturbance:"));
}

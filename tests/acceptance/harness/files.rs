//! What needs no cluster.

use kubesync_tests::Sandbox;
use serde_json::Value;

use super::{assert_says, exits};

#[test]
fn every_bad_file_is_reported_with_line_and_advice_before_a_cluster_starts() {
    let sandbox = Sandbox::default();
    sandbox.write("e2e/a.yaml", "name: a\nsteps:\n  - synced: {}\n  - expcet: {}\n");
    sandbox.write("e2e/deep/b.yml", "name: b\nsteps:\n  - reached: gate\n");
    for command in ["lint", "list", "run"] {
        let text = exits(2, sandbox.kubesync([command, "e2e"]));
        assert_says(&text, &["e2e/a.yaml:4: ", "did you mean `expect`?", "e2e/deep/b.yml:3: no earlier `hold`"]);
    }
    assert!(!sandbox.path("artifacts").exists() && sandbox.entries().is_empty());
}

#[test]
fn a_path_without_scenarios_is_bad_usage() {
    let sandbox = Sandbox::default();
    sandbox.write("empty/README.md", "");
    assert_says(&exits(2, sandbox.kubesync(["lint", "empty"])), &["no .yaml"]);
    assert_says(&exits(2, sandbox.kubesync(["lint", "missing"])), &["missing: cannot read it"]);
}

#[test]
fn the_list_shows_what_a_scenario_needs_even_if_only_its_steps_say_so() {
    let sandbox = Sandbox::default();
    sandbox.write("a.yaml", "name: a\ndescription: It survives.\ntags: [x]\nrequires: [pods]\nsteps: [restart: {}]");
    let text = exits(0, sandbox.kubesync(["list", "a.yaml"]));
    assert_eq!(text.lines().last(), Some("a     x     pods,host-engine  It survives."));
}

#[test]
fn the_schema_and_the_manual_cover_every_step() {
    let schema: Value = serde_json::from_str(&exits(0, Sandbox::default().kubesync(["schema"]))).unwrap();
    let manual = std::fs::read_to_string(kubesync_tests::in_repository("docs/scenarios.md")).unwrap();
    let steps = schema["definitions"]["Step"]["oneOf"].as_array().unwrap();
    assert_eq!(steps.len(), 26);
    for step in steps {
        let name = step["required"][0].as_str().unwrap();
        assert_eq!(step["properties"]["timeout"].is_object(), name != "use", "{step}");
        assert!(step["properties"][name]["description"].is_string(), "{step}");
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

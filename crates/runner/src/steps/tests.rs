//! How steps are read and linted. What they do is tested against a cluster, in the acceptance tests.

use std::{path::Path, time::Duration};

use kubesync_scenario::{Action as _, Loader, placeholder::Vars};
use rstest::rstest;

use crate::Scenario;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

/// Reads a folder of these files.
fn load(files: &[(&str, &str)]) -> Result<Vec<Scenario>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.replace("MAP", MAP)).unwrap();
    }
    let mut loader = Loader::new(Vars::from_iter([("given".to_owned(), "1047".into())]));
    loader.path(folder.path());
    loader.finish().map_err(|errors| errors.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

#[rstest]
#[case("- comit: {}", 4, "did you mean `commit`?")]
#[case("- commit:\n    repo: a\n    wirte: {}", 6, "did you mean `write`?")]
#[case("- commit:\n  write: {}", 4, "indent it further")]
#[case("- metric: config_sync_declared_resources", 4, "expected a map")]
#[case("- commit: {remove: a.yaml}", 4, "expected a list")]
#[case("- metric: {name: , equals: 1}", 4, "null is not allowed here")]
#[case("- synced", 4, "such as `synced: {}`")]
#[case("- commit: {write: {../a.yaml: x}}", 4, "not a path inside a repository")]
#[case("- commit: {write: {a.yaml: 5}}", 4, "must be text, an object")]
#[case("- commit: {write: {a.yaml: !include x.yaml}}", 4, "the tag is unknown")]
#[case("- commit: {write: {a.yaml: '${repo.rooot.url}'}}", 4, "did you mean `root`?")]
#[case("- commit: {write: {a.yaml: '${repo.root.comit}'}}", 4, "did you mean `commit`?")]
#[case("- commit: {from: missing}", 4, "cannot read missing")]
#[case("- commit: {to: a}", 4, "`to` is the place for `from`")]
#[case("- image: {name: a}", 4, "either `delete`, or `from` or `write`")]
#[case("- image: {name: a, delete: true, write: {a: b}}", 4, "either `delete`, or `from` or `write`")]
#[case("- image: {name: Shop, write: {a: b}}", 4, "must be lower-case")]
#[case("- image: {name: a, tag: 'v1+2', write: {a: b}}", 4, "the tag")]
#[case("- image: {name: a, from: missing}", 4, "cannot read missing")]
#[case("- image: {name: a, to: b, write: {a: b}}", 4, "`to` is the place for `from`")]
#[case("- image: {name: a, copies: 2, write: {a: b}}", 4, "needs `${index}`")]
#[case("- image: {name: a, write: {a: b}}\n  save: {a: digets}", 4, "did you mean `digest`?")]
#[case("- chart: {name: a}", 4, "needs a `version`")]
#[case("- chart: {write: {Chart.yaml: {version: 1.0.0}}}", 4, "needs a `name`")]
#[case("- chart: {name: a, version: '1.0'}", 4, "has three numbers")]
#[case("- chart: {name: a/b, version: 1.0.0}", 4, "has no `/`")]
#[case("- chart: {write: {Chart.yaml: 'a: ['}}", 4, "cannot read Chart.yaml")]
#[case("- chart: {name: a, delete: true}", 4, "needs `name` and `version`")]
#[case("- chart: {from: missing}", 4, "cannot read missing")]
#[case("- script: echo ${git.sshkey}", 4, "did you mean `ssh_key`?")]
#[case("- script: echo ${registry.hots}", 4, "did you mean `host`?")]
#[case("- branch: {rename: a, delete: true}", 4, "exactly one of")]
#[case("- synced: {}\n  timeout: 30", 5, "not a duration")]
#[case("- synced: {}\n  error: no", 4, "`synced` takes no `error`, which is for apply")]
#[case("- sync_error: {stage: sorce}", 4, "did you mean `source`?")]
#[case("- synced: {sync: a/b/c}", 4, "NAMESPACE/NAME")]
#[case("- expect: {kind: ConfigMap}", 4, "apiVersion")]
#[case("- expect: {file: missing.yaml}", 4, "cannot read missing.yaml")]
#[case("- expect: MAP\n  check: size(object", 5, "not valid CEL")]
#[case("- expect: MAP\n  check: objet.data", 4, "did you mean `object`?")]
#[case("- expect: MAP\n  check: vars.givn == 1", 4, "did you mean `given`?")]
#[case("- expect: MAP\n  save: {given: object}", 4, "is set already")]
#[case("- expect: MAP\n  chek: 'true'", 4, "did you mean `check`?")]
#[case("- script: echo ${vars.later}\n- script: id\n  save: {later: stdout}", 4, "no variable `later`")]
#[case("- gone: {apiVersion: v1, kind: ConfigMap, metadata: {nmae: a}}", 4, "did you mean `name`?")]
#[case("- gone: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {release: 1}}}", 4, "put it in quotes")]
#[case("- apply: {apiVersion: v1, kind: ConfigMap}", 4, "metadata.name")]
#[case("- apply: MAP\n  error: ''", 5, "must not be empty")]
#[case("- apply: MAP\n  error: #42 is refused", 5, "`error` must not be empty")]
#[case("- expect: MAP\n  check:", 5, "`check` must not be empty")]
#[case("- logs: {contains: '', lacks: a}", 4, "`contains` must not be empty")]
#[case("- sync_error: {code: }", 4, "`code` must not be empty")]
#[case("- expect: MAP\n  check: nosuch(object)", 5, "no function `nosuch`")]
#[case("- expect: MAP\n  check: object.kind.nosuch()", 5, "no function `nosuch`")]
#[case("- set_status: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {}, status: {}}", 4, "use `patch`")]
#[case("- set_status: MAP", 4, "no `status`")]
#[case("- metric: {name: config_sync_declared_resources}", 4, "needs `equals`")]
#[case("- metric: {name: config_sync_declared_resource, equals: 0}", 4, "`config_sync_declared_resources`?")]
#[case("- hold: {id: gate, verb: write, resource: a}\n- reached: gaet", 5, "did you mean `gate`?")]
#[case("- fault: {verb: write, resource: a}", 4, "exactly one of")]
#[case("- restart: {controller: other}", 4, "no controller `other`")]
#[case("- terraform: {action: plan}", 4, "needs `module` or `config`")]
#[case("- use: missing.yaml", 4, "cannot read missing.yaml")]
#[case("finally:\n- never: MAP", 5, "must be among them")]
#[case("- restart: {}\nversion: 2", 5, "reads version 1")]
#[case("- restart: {}\n---\nname: a\nsteps: [restart: {}]", 6, "also used at s.yaml:1")]
fn a_mistake_is_reported_with_its_line_and_advice(#[case] steps: &str, #[case] line: u64, #[case] words: &str) {
    let errors = load(&[("s.yaml", &format!("name: a\nsteps:\n- synced: {{}}\n{steps}\n"))]).unwrap_err();
    assert!(errors.starts_with(&format!("s.yaml:{line}: ")) && errors.contains(words), "{errors}");
}

#[rstest]
#[case("engine: none", "- synced: {}", "s.yaml:3: `synced` needs a sync engine")]
#[case("engine: none", "- restart: {}", "there is neither")]
#[case("engine: none\ncontrollers: [{name: a, command: [a]}, {name: b, command: [b]}]", "- restart: {}", "say which")]
#[case("controllers: [{name: a}]", "- restart: {}", "kubesync.yaml:1: the controller `a`: give one of")]
#[case("setup:\n- commit: {}", "- restart: {}", "kubesync.yaml:2: `commit` needs a sync engine")]
#[case("contollers: []", "- restart: {}", "did you mean `controllers`?")]
fn a_suite_decides_what_its_scenarios_may_do(#[case] suite: &str, #[case] step: &str, #[case] words: &str) {
    let errors = load(&[("kubesync.yaml", suite), ("in/s.yaml", &format!("name: a\nsteps:\n{step}"))]).unwrap_err();
    assert!(errors.contains(words), "{errors}");
}

#[test]
fn no_step_ignores_a_misspelt_setting() {
    for (key, _) in super::Action::FORMS {
        let schema = super::Action::schema(key, &mut schemars::SchemaGenerator::default());
        let is_open = schema.get("properties").is_some() && schema.get("additionalProperties") != Some(&false.into());
        assert!(!is_open, "`{key}` needs #[serde(deny_unknown_fields)]");
    }
}

#[test]
fn a_timeout_may_stand_beside_an_action_or_inside_it() {
    let mut loader = Loader::<super::Action>::new(Vars::new());
    let text = "\u{feff}---\r\nname: a\r\nsteps:\r\n- timeout: 5s\r\n  synced:\r\n- synced: {timeout: 5s}\r\n---\r\n";
    loader.text(Path::new("s.yaml"), text);
    let timeouts: Vec<_> =
        loader.finish().unwrap()[0].steps.iter().map(|step| step.modifiers.timeout.unwrap().0).collect();
    assert_eq!(timeouts, [Duration::from_secs(5); 2]);
}

#[test]
fn a_folder_may_hold_manifests_steps_and_test_data_and_nothing_else() {
    let scenario =
        "name: a\neach: [{team: shop}, {team: 7}]\nsteps:\n- use: steps/s.yaml\n  with: {sync: '${vars.team}/s'}";
    let steps = "- sync_error: {sync: '${vars.sync}', code: '${vars.given}'}\n- apply: {file: ../map.yaml}";
    let mut files = vec![("a.yaml", scenario), ("steps/s.yaml", steps), ("map.yaml", "MAP"), ("testdata/x.yaml", "{")];
    let read = |scenario: &Scenario| {
        (
            scenario.name.clone(),
            scenario.steps.iter().map(kubesync_scenario::Step::title).collect::<Vec<_>>().join("; "),
        )
    };
    let cases: Vec<_> = load(&files).unwrap().iter().map(read).collect();
    assert_eq!(cases[0], ("a[team=shop]".into(), "sync_error RepoSync shop/s; apply ConfigMap a".into()));
    assert_eq!((cases.len(), &*cases[1].0), (2, "a[team=7]"));
    files.push(("typo.yaml", "nmae: b\nsteps: [synced: {}]"));
    assert!(load(&files).unwrap_err().starts_with("typo.yaml:1: unknown key `nmae`"));
}

#[test]
fn files_that_use_each_other_without_end_are_refused() {
    let scenario = ("a.yaml", "name: a\nsteps: [use: 0.yaml]");
    assert!(load(&[scenario, ("0.yaml", "- use: 0.yaml")]).unwrap_err().contains("0.yaml uses itself"));
    let doubling: Vec<_> =
        (0..40).map(|n| (format!("{n}.yaml"), format!("- use: {0}.yaml\n- use: {0}.yaml", n + 1))).collect();
    let mut files: Vec<_> = doubling.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    files.extend([scenario, ("40.yaml", "- synced: {}")]);
    assert!(load(&files).unwrap_err().contains("more steps than the limit"));
}

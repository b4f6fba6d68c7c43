//! Each kind of step fails when it should, and says why. One run on one cluster plays all the cases.

use std::{fmt::Write as _, sync::LazyLock};

use kubesync_tests::Sandbox;
use rstest::rstest;

use super::{assert_says, config_map, exits};

/// The line of each scenario's first step after its set-up.
const FIRST_LINE: usize = 6;

/// Applies the RootSync `slow`, which fetches only when the engine starts.
fn slow_sync(repo: &str, branch: &str) -> String {
    let sync = "apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: {name: slow, namespace: config-management-system}";
    let git = format!("{{repo: '{repo}', dir: none, branch: {branch}, auth: none, period: 1h}}");
    format!("apply: {{{sync}, spec: {{sourceFormat: unstructured, git: {git}}}}}")
}

/// The name and the steps of each wrong scenario. Before them, ConfigMap shop/a has synced with `k: one`.
fn cases() -> Vec<(&'static str, Vec<String>)> {
    let a = |rest: &str| config_map("shop", "a", rest);
    let b = config_map("shop", "b", "");
    let secret = |value| {
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s, namespace: shop}}, stringData: {{k: {value}}}}}")
    };
    // Only the step that is meant to fail is in a hurry.
    let hurried = |step: &str| format!("{{{step}, timeout: 2s}}");
    let one = |step: &str| vec![hurried(step)];
    let broken = "commit: {write: {broken.yaml: 'a: ['}}".to_owned();
    let terraform = |rest| vec![format!(r#"terraform: {{config: 'resource "terraform_data" "a" {{}}', {rest}}}"#)];
    vec![
        ("commit", one("commit: {remove: [absent.yaml]}")),
        ("synced", vec![broken.clone(), "sync_error: {}".into(), "{synced: {}, timeout: 10m}".into()]),
        ("sync_error", vec![broken, "sync_error: {}".into(), hurried("sync_error: {code: 1047}")]),
        ("stalled", one("stalled: {}")),
        ("apply", one(&format!("apply: {}", config_map("shop", "b", "dta: {}")))),
        ("delete", one(&format!("delete: {b}"))),
        ("expect", one(&format!("expect: {}", a("data: {k: two}")))),
        ("exactly", one("expect: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop}, exactly: [b]}")),
        ("secret", vec![format!("apply: {}", secret("hunter2")), hurried(&format!("expect: {}", secret("swordfish")))]),
        ("gone", one(&format!("gone: {}", a("")))),
        ("misspelt-kind", one("gone: {apiVersion: v1, kind: ConfigMapp}")),
        ("never", vec![format!("never: {b}"), format!("apply: {b}"), format!("delete: {b}")]),
        (
            "in_order",
            vec![format!("in_order: [{b}, {}]", a("data: {x: z}")), format!("apply: [{}, {b}]", a("data: {x: z}"))],
        ),
        ("metric", one("metric: {name: config_sync_declared_resources, equals: 3}")),
        ("increased_by", one("metric: {name: config_sync_resource_conflicts_total, increased_by: 1}")),
        ("hold", vec!["hold: {id: g, verb: delete, resource: secrets}".into()]),
        ("reached", vec!["hold: {id: g, verb: delete, resource: secrets}".into(), hurried("reached: g")]),
        ("release", vec!["hold: {id: g, verb: delete, resource: secrets}".into(), hurried("release: g")]),
        ("fault", vec!["fault: {verb: delete, resource: secrets, status: 500}".into()]),
        ("logs", one("logs: {contains: no such words}")),
        ("lacks", one("logs: {lacks: synced commit}")),
        (
            "restart",
            vec![
                "metric: {name: config_sync_apply_operations_total, at_least: 5}".into(),
                "restart: {}".into(),
                hurried("metric: {name: config_sync_apply_operations_total, at_least: 5}"),
            ],
        ),
        (
            "no-secret",
            vec![
                "apply: {apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: {name: locked, namespace: config-management-system},
                 spec: {git: {repo: '${repo.root.private_url}', auth: token, secretRef: {name: absent}}}}"
                    .replace('\n', ""),
                "{synced: {sync: locked}, timeout: 10m}".into(),
            ],
        ),
        (
            "lost-branch",
            vec![
                "branch: {name: side, reset: main}".into(),
                slow_sync("${repo.root.url}", "side"),
                "commit: {branch: side, write: {none/README: x}}".into(),
                "restart: {}".into(),
                "synced: {sync: slow}".into(),
                "branch: {name: side, delete: true}".into(),
                hurried("synced: {sync: slow}"),
            ],
        ),
        ("no-such-sync", one("logs: {sync: absent, lacks: anything}")),
        ("branch", one("branch: {name: absent, delete: true}")),
        ("token", one(&format!("expect: {}", a("data: {k: 'is ${git.token}'}")))),
        (
            "respelt",
            vec![
                slow_sync("${repo.root.http_url}/", "main"),
                "commit: {write: {none/README: x}}".into(),
                "restart: {}".into(),
                "synced: {sync: slow}".into(),
                "commit: {write: {none/README: z}}".into(),
                hurried("synced: {sync: slow}"),
            ],
        ),
        (
            "terraform-secret",
            vec![r#"terraform: {action: plan, config: 'resource "terraform_data" "a" { input = "opensesame" }'}"#.into()],
        ),
        ("terraform", terraform("action: plan")),
        ("terraform-error", terraform("action: apply, error: boom")),
    ]
}

struct Played {
    console: String,
    reports: String,
}

static PLAYED: LazyLock<Played> = LazyLock::new(|| {
    let sandbox = Sandbox::default();
    for (name, steps) in cases() {
        // A gate that is never reached is given the scenario's own time.
        let timeout = if ["hold", "fault"].contains(&name) { "2s" } else { "1m" };
        let commit = format!("commit: {{write: {{a.yaml: {}}}}}", config_map("shop", "a", "data: {k: one}"));
        let mut text = format!(
            "name: {name}\ntimeout: {timeout}\nsteps:\n- {{{commit}, timeout: 1m}}\n- synced: {{timeout: 1m}}\n"
        );
        for step in steps {
            writeln!(text, "- {step}").unwrap();
        }
        sandbox.write(&format!("wrong/{name}.yaml"), text);
    }
    let console = exits(1, sandbox.kubesync(["run", "wrong"]));
    let files = kubesync_infra::files::list(&sandbox.path("artifacts")).unwrap();
    Played { console, reports: files.iter().filter_map(|file| std::fs::read_to_string(file).ok()).collect() }
});

fn failure(name: &str) -> String {
    super::said_of(&PLAYED.console, "failed", name)
}

#[rstest]
#[case("commit", 0, "cannot remove absent.yaml")]
#[case("synced", 2, "wanted it to be synced, found: it reports errors")]
#[case("sync_error", 2, "wanted KNV1047, found")]
#[case("stalled", 0, "wanted a stall, found: synced at commit")]
#[case("apply", 0, ".dta: field not declared in schema")]
#[case("delete", 0, "ConfigMap shop/b does not exist")]
#[case("expect", 0, r#"data.k: wanted "two", found "one""#)]
#[case("exactly", 0, "missing: b")]
#[case("secret", 1, "data.k: wanted (hidden), found (hidden)")]
#[case("gone", 0, "wanted nothing, found ConfigMap shop/a")]
#[case("misspelt-kind", 0, "did you mean `ConfigMap`?")]
#[case("never", 0, "wanted that never to happen, found ConfigMap shop/b")]
#[case("in_order", 0, "wanted ConfigMap shop/b before ConfigMap shop/a")]
#[case("metric", 0, "wanted 3, found 4")]
#[case("increased_by", 0, "wanted an increase of 1, found 0")]
#[case("hold", 0, "wanted a request to delete secrets, found none")]
#[case("reached", 1, "wanted a request to delete secrets, found none")]
#[case("release", 1, "wanted a request to delete secrets, found none")]
#[case("fault", 0, "wanted a request to delete secrets, found none")]
#[case("logs", 0, "found none")]
#[case("lacks", 0, "(hidden)")]
#[case("restart", 2, "config_sync_apply_operations_total")]
#[case("no-secret", 1, "absent not found")]
#[case("lost-branch", 6, "from before its source was deleted")]
#[case("no-such-sync", 0, "there is no RootSync")]
#[case("branch", 0, "root has no branch, tag or commit absent")]
#[case("token", 0, r#"wanted "is (hidden)""#)]
#[case("respelt", 5, "it has fetched commit")]
#[case("terraform-secret", 0, "+ input")]
#[case("terraform", 0, "wanted an empty plan, found changes")]
#[case("terraform-error", 0, r#"wanted an error saying "boom", found none"#)]
fn a_step_that_does_not_hold_fails_at_its_line(#[case] name: &str, #[case] step: usize, #[case] words: &str) {
    assert_says(&failure(name), &[&format!("wrong/{name}.yaml:{}: ", FIRST_LINE + step), words]);
}

#[test]
fn a_failure_shows_the_syncs_errors_and_the_engines_log() {
    assert_says(&failure("sync_error"), &["source: KNV2001", "(in broken.yaml)", "the engine's last lines:"]);
}

#[test]
fn the_report_has_a_timeline_and_no_value_of_a_secret() {
    assert_says(
        &PLAYED.reports,
        &["on main of root", "write configmaps a: 201", "ConfigMap shop/b: deleted", "the engine is killed"],
    );
    for value in ["hunter2", "aHVudGVyMg", "swordfish", "c3dvcmRmaXNo", "opensesame"] {
        assert!(!PLAYED.reports.contains(value) && !PLAYED.console.contains(value), "{value}");
    }
}

#[test]
fn a_failed_scenario_leaves_its_cluster_fit_for_the_next() {
    assert_eq!(PLAYED.console.matches("passed      set-up").count(), 1, "{}", PLAYED.console);
}

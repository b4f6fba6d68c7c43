//! Files, variables, expressions, scripts and refusals: a true claim passes, and a false one fails.

use std::sync::LazyLock;

use kubesync_tests::Sandbox;
use rstest::rstest;

use super::{assert_says, exits, said_of};

/// What `CM` stands for in the steps below. The suite's `setup` makes its namespace.
const CONFIG_MAP: &str = "apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}";

const SUITE: &str = "engine: none
setup:
  - apply: {file: ../cluster}
  - script: echo set up
    save: {greeting: stdout}
teardown:
  - script: echo ${vars.greeting} > ../torn-down";

const CLUSTER: &str = "# A namespace, and a policy for it.
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: pinned}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]},
  validations: [{expression: \"!has(object.data) || !('image' in object.data) || object.data.image.contains('@')\", message: images must be pinned}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: pinned}, spec: {policyName: pinned, validationActions: [Deny]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";

const TRUE: &str = r#"name: true-claims
each: [{image: "web:latest", count: 2}]
steps:
  - apply: {CM, data: {image: "${vars.image}"}}
    error: images must be pinned
  - gone: {CM}
    for: 200ms
  - apply: {file: map.yaml}
    as: system:serviceaccount:shop:default
    error: is forbidden
  - use: steps/make.yaml
    with: {value: "${vars.given}"}
  - name: note the uid
    expect: {CM, data: {k: "it's $(false)"}}
    check: size(object.data) == vars.count && vars.greeting == 'set up'
    save: {uid: object.metadata.uid, name: object.metadata.name}
  - patch: {CM, data: {other: null}}
    check: "!has(object.data.other)"
  - script: kubectl -n shop get configmap ${vars.name} -o 'jsonpath={.data.k}'; test '${vars.given}' = "${vars.given}"
    check: stdout == vars.given
  - script: |
      kubectl -n shop create configmap unnamed
      sleep 600 & echo $! > ../background
  - script: echo no >&2; exit 3
    error: "no"
  - apply: {apiVersion: v1, kind: Service, metadata: {name: s, namespace: shop}, spec: {ports: [{port: "${vars.count}"}]}}
  - set_status: {apiVersion: v1, kind: Service, metadata: {name: s, namespace: shop}, status: {conditions: [{type: Up, status: "True", reason: A, message: b, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}
  - expect: {apiVersion: v1, kind: Service, metadata: {name: s, namespace: shop}, status: {conditions: [{type: Up}]}}
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, uid: "${vars.uid}", name: a}}
  - gone: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - delete: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${vars.name}", namespace: shop}}
  - gone: {file: map.yaml}
---
name: what-a-script-made-is-gone
steps:
  - expect: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop}, exactly: [kube-root-ca.crt]}"#;

/// The name of each scenario with a false claim, and its steps after ConfigMap shop/a has been made with `k: one`.
const FALSE: [(&str, &str); 24] = [
    (
        "patch-status",
        "{apply: {apiVersion: v1, kind: Namespace, metadata: {name: own}}}\n- {patch: {apiVersion: v1, kind: Namespace, metadata: {name: own}, status: {phase: Terminating}}}",
    ),
    ("empty-error", "{script: 'true', save: {none: stdout}}\n- {script: 'false', error: '${vars.none}'}"),
    ("terraforms-spelling", "{gone: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${var.a}', namespace: shop}}}"),
    (
        "quoted-line",
        "{terraform: {action: plan, config: 'variable \"a\" { b = \"pinned\" }', error: pinned, timeout: 1m}}",
    ),
    ("leak-credentials", "{script: 'kubectl config view --raw; kubectl create token default; false', timeout: 1m}"),
    (
        "leak-unseen",
        "{script: 'kubectl create secret generic s --from-literal k=hunter2; kubectl get secret s -o yaml; false', timeout: 1m}",
    ),
    (
        "leak-cut",
        "{script: 'seq -s swordfish 99', save: {db_password: stdout}}\n- {expect: {CM, data: {k: '${vars.db_password}'}}}",
    ),
    ("accepted", "{apply: {CM, data: {k: two}}, error: pinned}"),
    ("other-error", "{apply: {CM, data: {'a b': c}}, error: pinned}"),
    ("delete-accepted", "{delete: {CM}, error: forbidden}"),
    ("as", "{patch: {CM, data: {k: two}}, as: nobody}"),
    ("patch", "{patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: shop}}}"),
    ("set_status", "{set_status: {CM, status: {a: b}}}"),
    ("check", "{expect: {CM}, check: object.data.k == 'two'}"),
    ("missing-key", "{expect: {CM}, check: object.dta.k != 'two'}"),
    ("save", "{expect: {apiVersion: v1, kind: ConfigMap}, save: {uid: object.metadata.uid}}"),
    // The namespace controller takes five seconds to begin.
    (
        "for",
        "{apply: {apiVersion: v1, kind: Namespace, metadata: {name: brief}}}\n- delete: {apiVersion: v1, kind: Namespace, metadata: {name: brief}}\n- {expect: {apiVersion: v1, kind: Namespace, metadata: {name: brief}}, for: 1m}",
    ),
    ("script", "{script: \"false | true\\ntouch ../went-on\"}"),
    ("script-error", "{script: 'true', error: boom}"),
    ("misspelt-gone", "{gone: {CM, dta: {k: one}}}"),
    ("mistyped-never", "{never: {CM, data: {k: 1}}}"),
    ("namesake", "{expect: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}"),
    ("finally", "{script: 'true'}\nfinally:\n- script: exit 4\n- script: touch ../finally-went-on"),
    (
        "item",
        "{apply: {apiVersion: v1, kind: PodTemplate, metadata: {name: t}, template: {spec: {containers: [{name: web, image: one}]}}}}\n- {expect: {apiVersion: v1, kind: PodTemplate, template: {spec: {containers: [{name: web, image: two}]}}}}",
    ),
];

static PLAYED: LazyLock<(Sandbox, String)> = LazyLock::new(|| {
    let sandbox = Sandbox::default();
    let write = |path: &str, text: &str| sandbox.write(path, text.replace("CM", CONFIG_MAP));
    write("cluster/all.yaml", CLUSTER);
    write("suite/kubesync.yaml", SUITE);
    write("suite/a.yaml", TRUE);
    write("suite/map.yaml", "# A manifest.\n{CM, data: {k: one}}");
    write("suite/steps/make.yaml", "- apply: {file: ../map.yaml}\n- patch: {CM, data: {k: '${vars.value}', other: x}}");
    for (name, steps) in FALSE {
        write(
            &format!("suite/{name}.yaml"),
            &format!("name: {name}\ntimeout: 3s\nsteps:\n- {{apply: {{file: map.yaml}}, timeout: 1m}}\n- {steps}"),
        );
    }
    let console = exits(1, sandbox.kubesync(["run", "suite", "--var", "given=it's $(false)"]));
    (sandbox, console)
});

#[test]
fn true_claims_pass_and_leave_nothing() {
    let (sandbox, console) = &*PLAYED;
    assert_says(
        &said_of(console, "passed", "true-claims[count=2,image=web:latest]"),
        &["warning: gone", "there is ConfigMap shop/a"],
    );
    assert_says(console, &["; 1 with a warning"]);
    said_of(console, "passed", "what-a-script-made-is-gone");
    assert_eq!((console.matches("passed      set-up").count(), sandbox.read("torn-down").trim()), (1, "set up"));
    let state =
        sandbox.command("ps").args(["-o", "stat=", "-p", sandbox.read("background").trim()]).output().unwrap().stdout;
    assert!(state.is_empty() || state.starts_with(b"Z"), "the script's child has outlived it");
    assert_eq!(["went-on", "finally-went-on"].map(|file| sandbox.path(file).exists()), [false, true]);
}

#[rstest]
#[case("empty-error", 6, "`error` must not be empty")]
#[case("terraforms-spelling", 5, "${vars.NAME}")]
#[case("quoted-line", 5, "found another")]
#[case("leak-credentials", 5, "client-key-data: (hidden)")]
#[case("leak-unseen", 5, "k: (hidden)")]
#[case("leak-cut", 6, r#"wanted "(hidden)"#)]
#[case("patch-status", 6, "use `set_status`")]
#[case("accepted", 5, "found it accepted")]
#[case("other-error", 5, "a valid config key")]
#[case("delete-accepted", 5, "found it accepted")]
#[case("as", 5, r#"User "nobody" cannot patch"#)]
#[case("patch", 5, "shop/b does not exist")]
#[case("set_status", 5, "could not find the requested resource")]
#[case("check", 5, "wanted `object.data.k == 'two'`, found it false")]
#[case("missing-key", 5, "cannot be worked out")]
#[case("save", 5, "use `objects`")]
#[case("for", 7, "it held, but not for 1m")]
#[case("script", 5, "found exit status: 1")]
#[case("script-error", 5, "found none")]
#[case("misspelt-gone", 5, "has no field dta")]
#[case("mistyped-never", 5, "data.k is text")]
#[case("namesake", 5, "looked for in the namespace default, and there is ConfigMap shop/a")]
#[case("finally", 7, "found exit status: 4")]
#[case("item", 6, r#"containers[name=web].image: wanted "two""#)]
fn a_false_claim_fails_at_its_line(#[case] name: &str, #[case] line: u8, #[case] words: &str) {
    assert_says(&said_of(&PLAYED.1, "failed", name), &[&format!("suite/{name}.yaml:{line}: "), words]);
}

#[test]
fn no_output_has_a_credential_that_a_script_printed_or_the_start_of_a_long_value() {
    let (sandbox, console) = &*PLAYED;
    for output in [console, &sandbox.read("artifacts/report.html")] {
        for part in ["LS0tLS1CRUdJTi", "eyJhbGci", "aHVudGVyMg", "swordfish"] {
            assert!(!output.contains(part), "{part}");
        }
    }
}

#[test]
fn a_users_folder_is_committed_and_its_history_rewritten() {
    let sandbox = Sandbox::default();
    sandbox.write("config/team/map.yaml", format!("# A manifest.\n{{{CONFIG_MAP}, data: {{k: one}}}}"));
    exits(0, sandbox.kubesync(["init", "--config", "config"]));
    exits(0, sandbox.kubesync(["init", "second"]));
    sandbox.write("e2e/own.yaml", sandbox.read("second/first.yaml").replace("name: first", "name: second"));
    let scenario = "name: history
steps:
  - commit: {from: ../config/team/map.yaml, to: in/place.yaml}
    save: {first: commit}
  - commit: {write: {in/place.yaml: {CM, data: {k: two}}}}
  - expect: {CM, data: {k: two}}
  - branch: {reset: '${vars.first}'}
  - synced: {}
    check: object.status.sync.commit == vars.first
  - expect: {CM, data: {k: one}}
  - branch: {rename: trunk}
  - sync_error: {code: 2004}
  - branch: {reset: trunk}
  - branch: {name: trunk, delete: true}
  - commit: {repo: library, write: {README: shared}}
  - commit: {submodules: {vendor: library}}
  - script: |
      git clone -q --recurse-submodules ${repo.root.http_url} ../clone
      cat ../clone/vendor/README; git -C ../clone branch -r --list '*trunk'
    check: stdout == 'shared'";
    sandbox.write("e2e/history.yaml", scenario.replace("CM", CONFIG_MAP));
    assert_says(&exits(0, sandbox.kubesync(["run", "e2e"])), &["3 passed"]);
    assert_says(&exits(2, sandbox.kubesync(["init"])), &["exists already"]);
}

//! `kubesync verify`.

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt as _, fs::symlink},
};

use kubesync_tests::Sandbox;
use serde_json::{Value, json};

use super::{assert_says, exits};

const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: anvils.acme.com}
spec:
  group: acme.com
  scope: Namespaced
  names: {kind: Anvil, plural: anvils}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]";
const ANVIL: &str = "apiVersion: acme.com/v1\nkind: Anvil\nmetadata: {name: a, namespace: shop}";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s";

fn config_map(namespace: &str, name: &str, rest: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: {namespace}}}\n{rest}")
}

fn git(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut git = sandbox.command("git");
    git.args(["-C", "repo", "-c", "user.name=test", "-c", "user.email=test@example.com"]).args(args);
    exits(0, git)
}

#[test]
fn an_upgrade_shows_what_the_working_tree_creates_changes_and_prunes() {
    let sandbox = Sandbox::default();
    let secret = |value| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData: {{k: {value}}}");
    sandbox.write("repo/prod/same.yaml", config_map("shop", "same", ""));
    sandbox.write("repo/prod/edited.yaml", config_map("shop", "edited", "data: {k: one}"));
    sandbox.write("repo/prod/secret.yaml", secret("hunter2"));
    let removed = sandbox.write(
        "repo/prod/removed.yaml",
        [config_map("shop", "removed", ""), config_map("old", "last", "")].join("\n---\n"),
    );
    sandbox.write("repo/staging/broken.yaml", "a: [");
    sandbox.write("repo/.gitignore", "scratch.yaml");
    git(&sandbox, &["init", "--quiet"]);
    git(&sandbox, &["add", "--all"]);
    git(&sandbox, &["commit", "--quiet", "--message", "first"]);
    std::fs::remove_file(removed).unwrap();
    sandbox.write(
        "repo/prod/edited.yaml",
        format!("\u{feff}---\r\n{}\r\n---\r\n", config_map("shop", "edited", "data: {k: two}")),
    );
    sandbox.write("repo/prod/secret.yaml", secret("swordfish"));
    sandbox.write("repo/prod/anvil.yaml", ANVIL);
    sandbox.write("repo/prod/scratch.yaml", "a: [");
    sandbox.write("crds/anvil.yaml", CRD);
    let state = || git(&sandbox, &["status", "--porcelain"]) + &git(&sandbox, &["count-objects"]);
    let before = state();

    let text = exits(0, sandbox.kubesync(["verify", "repo/prod", "--from", "HEAD", "--crds", "crds"]));
    let wanted = r#"warning   prod/edited.yaml has a byte-order mark, which Config Sync reads only through Kustomize
created   Anvil shop/a
changed   ConfigMap shop/edited
            data.k: "one" -> "two"
changed   Secret default/s
            data.k: (hidden) -> (hidden)
pruned    ConfigMap old/last
pruned    ConfigMap shop/removed
released  Namespace old

repo/prod syncs as an upgrade from HEAD: 1 created, 2 changed, 2 pruned
The verdict is that of kubesync's built-in engine, on a local cluster.
"#;
    assert!(text.starts_with(wanted), "{text}");
    assert_eq!(state(), before);
    assert!(sandbox.entries().is_empty());
    assert_says(&exits(2, sandbox.kubesync(["verify", "repo/prod", "--from", "nope"])), &["no commit \"nope\""]);
}

#[test]
fn each_error_is_shown_with_its_file_even_outside_a_git_repository() {
    let sandbox = Sandbox::default();
    sandbox.write("config/good.yaml", config_map("shop", "good", ""));
    sandbox.write("config/apps/typo.yaml", config_map("shop", "typo", "dta: {}"));
    sandbox.write("config/anvil.yaml", ANVIL);
    sandbox
        .write("config/pin.yaml", format!("# The PIN.\n---\n{SECRET}\nstringData: {{pin: 73519046, list: [hunter2]}}"));
    let text = exits(1, sandbox.kubesync(["verify", "config"]));
    assert!(text.contains("at config/pin.yaml:3") && !text.contains("73519046") && !text.contains("hunter2"), "{text}");
    let errors = ["KNV1021", "(Anvil shop/a in anvil.yaml)", "KNV2009", "(ConfigMap shop/typo in apps/typo.yaml)"];
    assert_says(&text, &errors);
    assert_says(&text, &["at config/anvil.yaml:1", "at config/apps/typo.yaml:1", "--unknown-kinds assume"]);
    assert_says(&text, &["created   ConfigMap shop/good", "config does not sync onto an empty cluster"]);
}

#[test]
fn bad_arguments_are_refused_before_a_cluster_starts() {
    let sandbox = Sandbox::default();
    sandbox.write("config/good.yaml", config_map("shop", "good", ""));
    for (args, words) in [
        (&["missing"][..], "cannot read missing"),
        (&["config/good.yaml"], "not a directory"),
        (&["config", "--from", "HEAD"], "not in a git repository"),
        (&["config", "--namespace", "Shop"], "lower-case"),
        (&["config", "--namespace", "shop", "--source-format", "hierarchy"], "always unstructured"),
        (&["config", "--role", "admin"], "--namespace"),
        (&["config", "--crds", "config"], "config holds no CRD"),
    ] {
        assert_says(&exits(2, sandbox.kubesync([&["verify"], args].concat())), &[words]);
    }
}

const REPO: &str = "apiVersion: configmanagement.gke.io/v1\nkind: Repo\nmetadata: {name: repo}\nspec: {version: 1.0.0}";
const ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: ";
const POLICY: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-plums}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [VERBS]}]}
  validations: [{expression: \"object.metadata.name != 'plums'\", message: no plums}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-plums}
spec: {policyName: no-plums, validationActions: [Deny]}";

fn namespace(name: &str) -> String {
    format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {name}\n")
}

fn commit_all(sandbox: &Sandbox) {
    git(sandbox, &["init", "--quiet"]);
    git(sandbox, &["add", "--all"]);
    git(sandbox, &["commit", "--quiet", "--message", "all"]);
}

/// The results of `--format json`, which must be all that is on stdout.
#[track_caller]
fn results(code: i32, sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let output = sandbox.kubesync([&["verify", "--format", "json"], args].concat()).output().unwrap();
    assert_eq!(
        output.status.code(),
        Some(code),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["results"].as_array().unwrap().clone()
}

#[track_caller]
fn has(result: &Value, field: &str, words: &str) {
    assert!(result[field].to_string().contains(words), "no {words:?} in {field} of {result:#}");
}

#[test]
fn a_folder_that_breaks_a_rule_needs_no_cluster() {
    let sandbox = Sandbox::default();
    sandbox.write("repo/status/crd.yaml", format!("{CRD}\nstatus: {{storedVersions: []}}"));
    sandbox.write("repo/system/ns.yaml", format!("# Ours.\n---\n{}", namespace("config-management-system")));
    sandbox.write("repo/tree/system/repo.yaml", REPO);
    sandbox.write("repo/tree/namespaces/shop/ns.yaml", namespace("kiosk"));
    sandbox.write("repo/names/\n::error::forged\u{1b}[2J.yaml", "a: [");
    std::fs::write(
        sandbox.path("repo/names").join(OsStr::from_bytes(b"caf\xe9.yaml")),
        namespace("a.b") + "status: {a: b}",
    )
    .unwrap();
    sandbox.write("outside/kustomization.yaml", "resources: []");
    sandbox.write("repo/linked/kustomization.yaml", "resources: [base]");
    symlink("../../outside", sandbox.path("repo/linked/base")).unwrap();
    sandbox.write("repo/secret/kustomization.yaml", "secretGenerator: [{name: a, literals: [hunter2]}]");
    commit_all(&sandbox);

    let folders = ["status", "system", "tree", "names", "linked", "secret"].map(|name| format!("repo/{name}"));
    let found = results(1, &sandbox, &folders.each_ref().map(String::as_str));
    let errors = found.iter().flat_map(|result| result["errors"].as_array().unwrap());
    let errors: Vec<_> = errors.map(|error| json!([error["code"], error["file"], error["line"]])).collect();
    let wanted = json!([
        ["1045", "repo/status/crd.yaml", 9],
        ["1034", "repo/system/ns.yaml", 6],
        ["1020", "repo/tree/namespaces/shop/ns.yaml", 4],
        ["2001", "repo/names/\n::error::forged\u{1b}[2J.yaml", 1],
        ["1045", "repo/names/caf\u{fffd}.yaml", 5],
        ["1068", "repo/linked/kustomization.yaml", 1],
        ["1068", "repo/secret/kustomization.yaml", 1],
    ]);
    assert_eq!(json!(errors), wanted);
    assert_eq!([&found[1]["source_format"], &found[2]["source_format"]], ["unstructured", "hierarchy"]);

    let mut verify = sandbox.kubesync(["verify", "--artifacts", "report"]);
    verify.args(folders).env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", sandbox.path("summary"));
    let text = exits(1, verify);
    assert_eq!(text.matches("with no cluster").count(), 6, "{text}");
    assert_says(&text, &["::error file=system/ns.yaml,line=6,title=repo/system::KNV1034", "0 passed, 6 failed"]);
    assert!(!text.contains("\n::error::") && !text.contains('\u{1b}'), "{text}");
    for report in ["summary", "report/junit_local-builtin.xml", "report/report.html"].map(|name| sandbox.read(name)) {
        assert!(report.contains("KNV1020") && !report.contains("hunter2") && !text.contains("hunter2"), "{report}");
    }
}

#[test]
fn kustomize_does_not_get_to_quote_a_secret_that_it_cannot_read() {
    let sandbox = Sandbox::default();
    for (folder, value) in [("alias", "*hunter2"), ("tag", "!!int hunter2"), ("template", "{{hunter2}}")] {
        sandbox.write(&format!("{folder}/kustomization.yaml"), "resources: [a.yaml]");
        sandbox.write(&format!("{folder}/a.yaml"), format!("{SECRET}\nstringData:\n  a: swordfish\n  b: {value}"));
    }
    sandbox.write("patch/kustomization.yaml", "patches: [{patch: 'stringData: {k: hunter2}'}]");
    sandbox.write("env/kustomization.yaml", "secretGenerator: [{name: a, envs: [a.env]}]");
    std::fs::write(sandbox.path("env/a.env"), b"K=hunter2\xff").unwrap();

    let text = exits(1, sandbox.kubesync(["verify", "alias", "tag", "template", "patch", "env"]));
    assert_says(&text, &["unknown anchor (hidden) referenced", "has invalid utf8", "0 passed, 5 failed"]);
    assert!(["hunter2", "swordfish", "104 117 110"].iter().all(|secret| !text.contains(secret)), "{text}");
}

#[test]
fn the_format_and_the_name_of_the_sync_can_be_given() {
    let sandbox = Sandbox::default();
    sandbox.write("tree/system/repo.yaml", REPO);
    let sync = "{name: fleet, namespace: config-management-system}";
    sandbox.write("flat/sync.yaml", format!("apiVersion: configsync.gke.io/v1beta1\nkind: RootSync\nmetadata: {sync}"));
    for (args, code) in [
        (["tree", "--source-format", "unstructured"], "1032"),
        (["flat", "--source-format", "hierarchy"], "1017"),
        (["flat", "--name", "fleet"], "1069"),
    ] {
        assert_eq!(results(1, &sandbox, &args)[0]["errors"][0]["code"], code);
    }
}

/// A hierarchy whose namespace inherits a role, and an overlay with a file from above and a local chart.
fn write_tree_and_overlay(sandbox: &Sandbox) {
    sandbox.write("repo/tree/system/repo.yaml", REPO);
    sandbox.write("repo/tree/namespaces/role.yaml", format!("{ROLE}{{name: reader}}"));
    sandbox.write("repo/tree/namespaces/shop/ns.yaml", namespace("shop"));
    sandbox.write("repo/ns.yaml", namespace("shop"));
    let overlay = "resources: [../ns.yaml]\nhelmCharts: [{name: till, releaseName: front}]";
    sandbox.write("repo/overlay/kustomization.yaml", overlay);
    sandbox.write("repo/overlay/charts/till/Chart.yaml", "apiVersion: v2\nname: till\nversion: 1.0.0");
    sandbox.write("repo/overlay/charts/till/values.yaml", "{}");
    sandbox.write("repo/overlay/charts/till/templates/a.yaml", config_map("shop", "'{{ .Release.Name }}'", ""));
}

#[test]
#[cfg_attr(not(has = "config_sync"), ignore = "needs Config Sync in KUBESYNC_TEST_CONFIG_SYNC")]
fn the_real_config_sync_gives_its_verdict_on_each_kind_of_folder() {
    let on_host = crate::infra::config_sync::on_host();
    let sandbox = Sandbox::default();
    write_tree_and_overlay(&sandbox);
    sandbox.write("repo/own/ns.yaml", namespace("config-management-system"));
    sandbox.write("repo/nameless/role.yaml", format!("{ROLE}{{namespace: shop}}"));
    commit_all(&sandbox);

    let mut args = vec!["repo/overlay", "repo/tree", "repo/own", "repo/nameless"];
    args.extend(on_host.iter().map(|arg| arg.to_str().unwrap()));
    let found = results(1, &sandbox, &args);
    let verdicts: Vec<_> = found.iter().map(|result| result["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["passed", "passed", "failed", "failed"], "{found:#?}");
    assert_eq!(found[3]["errors"][0]["file"], "repo/nameless/role.yaml");
    has(&found[0], "created", "front");
    has(&found[1], "created", "reader");
    assert_eq!([&found[2]["errors"][0]["code"], &found[2]["errors"][0]["line"]], [&json!("1034"), &json!(4)]);
}

#[test]
fn a_submodule_is_read_if_it_is_there_and_otherwise_leaves_no_verdict() {
    let sandbox = Sandbox::default();
    sandbox.write("repo/vendor/bad.yaml", namespace("a.b"));
    for args in [&["init", "--quiet"][..], &["add", "--all"], &["commit", "--quiet", "--message", "a"]] {
        git(&sandbox, &[&["-C", "vendor"], args].concat());
    }
    commit_all(&sandbox);
    let found = results(1, &sandbox, &["repo", "--from", "HEAD"]);
    has(&found[0], "errors", "repo/vendor/bad.yaml");
    has(&found[0], "warnings", "HEAD itself does not sync: source: KNV1055");
    std::fs::remove_dir_all(sandbox.path("repo/vendor")).unwrap();
    std::fs::create_dir(sandbox.path("repo/vendor")).unwrap();
    has(&results(3, &sandbox, &["repo"])[0], "reason", "the submodule vendor is not checked out");
}

#[test]
fn folders_share_a_cluster_and_are_each_judged_alone() {
    let sandbox = Sandbox::default();
    let annotated =
        |name, annotation| config_map("shop", name, "").replace("}\n", &format!(", annotations: {{{annotation}}}}}\n"));
    sandbox.write("repo/defines/all.yaml", format!("{CRD}\n---\n{ANVIL}\n---\n{}", POLICY.replace("VERBS", "CREATE")));
    sandbox.write("repo/uses/anvil.yaml", ANVIL);
    sandbox.write("repo/uses/plums.yaml", config_map("shop", "plums", ""));
    sandbox.write("repo/empty/README.md", "");
    sandbox.write("repo/elsewhere/a.yaml", annotated("a", "configsync.gke.io/cluster-name-selector: eu"));
    let selector = "apiVersion: configmanagement.gke.io/v1\nkind: NamespaceSelector\nmetadata: {name: none}";
    let annotation = "annotations: {configmanagement.gke.io/namespace-selector: none}";
    let uncopied =
        format!("{selector}\nspec: {{selector: {{matchLabels: {{a: b}}}}}}\n---\n{ROLE}{{name: lonely, {annotation}}}");
    sandbox.write("repo/elsewhere/b.yaml", uncopied);
    write_tree_and_overlay(&sandbox);
    let pod = "{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}";
    let web = format!(
        "metadata: {{name: web, namespace: shop}}\nspec: {{selector: {{matchLabels: {{a: b}}}}, template: {pod}}}"
    );
    sandbox.write("repo/waits/web.yaml", format!("apiVersion: apps/v1\nkind: Deployment\n{web}"));
    sandbox.write(
        "repo/waits/a.yaml",
        annotated("a", "config.kubernetes.io/depends-on: apps/namespaces/shop/Deployment/web"),
    );
    sandbox.write(
        "repo/waits/sync.yaml",
        "apiVersion: configsync.gke.io/v1alpha1\nkind: RepoSync\nmetadata: {name: a, namespace: shop}",
    );
    commit_all(&sandbox);

    let folders =
        ["repo/defines", "repo/uses", "repo/empty", "repo/elsewhere", "repo/overlay", "repo/tree", "repo/waits"];
    let found = results(1, &sandbox, &folders);
    let verdicts: Vec<_> = found.iter().map(|result| result["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["passed", "failed", "passed", "passed", "passed", "passed", "passed"], "{found:#?}");
    has(&found[1], "errors", "KNV1021");
    has(&found[1], "created", "plums");
    has(&found[2], "warnings", "has no manifests");
    has(&found[3], "warnings", "give --cluster-name");
    has(&found[3], "warnings", "no object that is selected");
    has(&found[3], "warnings", "Role lonely is not checked");
    has(&found[4], "created", "front");
    has(&found[5], "created", "reader");
    has(&found[6], "notes", "Deployment shop/web is assumed ready");
    has(&found[6], "warnings", "RepoSync shop/a would stall");
    assert!(sandbox.entries().is_empty());
}

#[test]
fn a_repo_sync_gets_a_verdict_for_each_cluster_within_its_role() {
    let sandbox = Sandbox::default();
    let only_in_eu = "{name: a, annotations: {configsync.gke.io/cluster-name-selector: eu}}";
    sandbox.write("team/role.yaml", format!("{ROLE}{only_in_eu}"));
    sandbox.write("team/anvil.yaml", ANVIL);
    let args = "team --namespace shop --unknown-kinds assume --cluster-name us --cluster-name eu";
    let found = results(1, &sandbox, &args.split(' ').collect::<Vec<_>>());
    assert_eq!([&found[0]["verdict"], &found[1]["verdict"]], ["passed", "failed"], "{found:#?}");
    assert_eq!(found[0]["unchecked"], json!(["Anvil.acme.com"]));
    has(&found[0], "warnings", "is assumed to have all rights on Anvil.acme.com; the role edit gives none");
    has(&found[1], "errors", "forbidden");
    let args = "team --namespace shop --unknown-kinds assume --cluster-name eu --role admin";
    has(&results(0, &sandbox, &args.split(' ').collect::<Vec<_>>())[0], "created", "Role");
}

#[test]
fn only_kinds_that_a_cluster_could_have_are_assumed() {
    let sandbox = Sandbox::default();
    let object = |version, kind| format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{name: a}}");
    sandbox.write("config/anvil.yaml", ANVIL);
    sandbox.write("config/cluster.yaml", object("clusterregistry.k8s.io/v1alpha1", "Cluster"));
    sandbox.write("config/selector.yaml", object("configmanagement.gke.io/v1", "ClusterSelecter"));
    sandbox.write("config/web.yaml", object("apps/v1", "Deploymnet"));
    let found = results(1, &sandbox, &["config", "--unknown-kinds", "assume"]);
    assert_eq!(found[0]["unchecked"], json!(["Anvil.acme.com"]));
    let files: Vec<_> = found[0]["errors"].as_array().unwrap().iter().map(|error| &error["file"]).collect();
    assert_eq!(files, ["config/selector.yaml", "config/web.yaml"]);
}

#[test]
fn an_upgrade_meets_the_policies_and_may_be_forbidden_to_prune() {
    let sandbox = Sandbox::default();
    let long = |end| config_map("shop", "long", &format!("data: {{k: {}{end}}}", "same ".repeat(100)));
    sandbox.write("repo/guarded/policy.yaml", POLICY.replace("VERBS", "CREATE"));
    sandbox.write("repo/pruned/long.yaml", long("before"));
    let old = sandbox.write("repo/pruned/old.yaml", config_map("shop", "old", ""));
    commit_all(&sandbox);
    sandbox.write("repo/guarded/plums.yaml", config_map("shop", "plums", ""));
    sandbox
        .write("repo/new/all.yaml", config_map("shop", "plums", "---\n") + &POLICY.replace("VERBS", "CREATE, UPDATE"));
    sandbox.write("repo/pruned/long.yaml", long("after"));
    std::fs::remove_file(old).unwrap();

    let found =
        results(1, &sandbox, &["repo/guarded", "repo/new", "repo/pruned", "--from", "HEAD", "--fail-on", "prune"]);
    has(&found[0], "errors", "no plums");
    has(&found[1], "errors", "no plums");
    assert_eq!([&found[2]["verdict"], &found[2]["errors"]], [&json!("failed"), &json!([])]);
    has(&found[2], "changed", "same before");
    has(&found[2], "changed", "same after");
}

#[test]
fn what_an_error_or_a_webhook_holds_back_gets_no_verdict() {
    const WEBHOOK: &str = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- {name: guard.acme.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: none, name: none}},
   rules: [{apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}]}";
    let sandbox = Sandbox::default();
    let client = config_map("shop", "client", "");
    let needs = "annotations: {config.kubernetes.io/depends-on: /namespaces/shop/ConfigMap/absent}, name: client";
    sandbox.write("repo/held/client.yaml", client.replace("name: client", needs));
    let prices = sandbox.write("repo/held/prices.yaml", config_map("shop", "prices", ""));
    sandbox.write("repo/guarded/webhook.yaml", WEBHOOK);
    commit_all(&sandbox);
    sandbox.write("repo/held/client.yaml", &client);
    std::fs::remove_file(prices).unwrap();
    sandbox.write("repo/guarded/client.yaml", &client);
    // The server may take a moment to put a webhook into force, so that folder may also pass.
    let found = results(3, &sandbox, &["repo/held", "repo/guarded", "--from", "HEAD", "--fail-on", "prune"]);
    assert_ne!(found[0]["verdict"], "passed", "{found:#?}");
    assert_eq!(found[1]["errors"], json!([]), "{found:#?}");
}

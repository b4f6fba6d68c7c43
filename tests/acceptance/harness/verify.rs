//! `kubesync verify`.

use kubesync_tests::Sandbox;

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
    let text = exits(1, sandbox.kubesync(["verify", "config"]));
    let errors = ["KNV1021", "(Anvil shop/a in anvil.yaml)", "KNV2009", "(ConfigMap shop/typo in apps/typo.yaml)"];
    assert_says(&text, &errors);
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
        (&["config", "--crds", "config"], "config holds no CRD"),
    ] {
        assert_says(&exits(2, sandbox.kubesync([&["verify"], args].concat())), &[words]);
    }
}

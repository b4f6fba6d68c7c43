//! Runs a release's programs, and keeps what they store.

use kubesync_objects::{Apply, yaml};

use super::*;

/// The files of a ledger entry that are neither credentials nor about its running processes.
const LEDGER_FILES: [&str; 4] = ["entry.json", "kept", "installed.json", "repository.git"];

#[test]
#[ignore = "writes test data; see tests/data/releases/README.md"]
fn freeze() {
    let version = Sandbox::default().kubesync(["--version"]).output().unwrap().stdout;
    let version = String::from_utf8(version).unwrap().split_whitespace().nth(1).unwrap().to_owned();
    let release = in_repository("tests/data/releases").join(version);
    assert!(!release.join("cluster.json").exists(), "{} is frozen already", release.display());

    let site = Site::new(&release);
    site.environment.converge();
    site.pass_outputs();
    let cluster = site.cluster();
    let create = |document: yaml::Document<Object>| {
        block_on(cluster.await_kind(document.content.api_version(), document.content.kind())).unwrap();
        block_on(cluster.create(&document.content, Apply::by("vendor"))).unwrap()
    };
    let vendors = yaml::objects(&files::read(&release.join("input/vendor.yaml")).unwrap()).unwrap();
    let original: Vec<_> = vendors.into_iter().map(create).collect();
    site.objects.converge();

    let (folder, kubeconfig) = (site.folder(), files::read(&site.kubeconfig()).unwrap());
    let keep = |name: &str, mut content: Value| {
        rewrite(&mut content, &|text| {
            let text = text.replace(&kubeconfig, "$KUBECONFIG").replace(&folder, "$SANDBOX");
            assert!(!text.contains("kubesync-test-") && !text.contains("client-key"), "{name} holds {text}");
            text
        });
        files::create_dir(release.join(name).parent().unwrap()).unwrap();
        files::write(&release.join(name), format!("{content:#}\n")).unwrap();
    };
    keep("original.json", json!(original));
    keep("cluster.json", json!(site.census()));
    keep("objects.state.json", site.objects.state().parse().unwrap());
    keep("environment.state.json", site.environment.state().parse().unwrap());
    let is_kept = |path: &Path| path.iter().nth(1).is_some_and(|name| LEDGER_FILES.iter().any(|it| name == *it));
    copy(&site.environment.sandbox.path("ledger"), &release.join("ledger"), is_kept);

    let sandbox = &site.environment.sandbox;
    copy(&release.join("input/scenarios"), &sandbox.path("scenarios"), |_| true);
    sandbox.kubesync(["run", "scenarios"]).assert().code(1);
    keep("results/results_local-builtin.json", read_json(&sandbox.path("artifacts/results_local-builtin.json")));
    sandbox.kubesync(["report", "--artifacts", "again"]).arg(release.join("results")).assert().success();
    copy(&sandbox.path("again"), &release.join("results"), |path| path.extension().is_some_and(|it| it == "xml"));
}

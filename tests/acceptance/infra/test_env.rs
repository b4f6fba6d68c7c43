use assert_cmd::prelude::*;
use kubesync_infra::git::{Change, DEFAULT_BRANCH, Repository};
use kubesync_infra::ledger::Listing;
use kubesync_infra::tools::{Tool, Tools};
use kubesync_objects::ObjectRef;
use rstest::rstest;

use super::*;

const QUICKSTART: &str = "terraform/examples/quickstart";

/// A copy of the shipped modules and examples, with the provider installed as a user would have it.
struct Checkout {
    sandbox: Sandbox,
    cli: PathBuf,
}

impl Checkout {
    async fn new(cli: Tool) -> Self {
        let (sandbox, root) = (Sandbox::default(), kubesync_tests::in_repository(""));
        for file in [QUICKSTART, "terraform/modules/test-env"].iter().flat_map(|folder| files_in(&root.join(folder))) {
            let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
            // Leave out what someone who tried the example has left in it.
            if !path.contains(".terraform") && !path.contains(".tfstate") {
                sandbox.write(path, std::fs::read(&file).unwrap());
            }
        }
        kubesync(&sandbox, "install-provider").assert().success();
        let checkout = Self { sandbox, cli: Tools::from_env().unwrap().require(cli).await.unwrap() };
        checkout.run("init").success();
        checkout
    }

    fn run(&self, args: &str) -> Assert {
        let mut command = self.sandbox.command(&self.cli);
        command.current_dir(self.sandbox.path(QUICKSTART)).args(args.split_whitespace()).arg("-no-color").assert()
    }

    /// Applies, checks that nothing is left to do, and gives what the apply printed.
    fn apply(&self) -> String {
        let applied = printed(&self.run("apply -auto-approve").success());
        self.run("plan -detailed-exitcode").success();
        applied
    }

    fn entry(&self, resource: &str) -> Listing {
        self.sandbox.entries().into_iter().find(|entry| entry.record.purpose.ends_with(resource)).unwrap()
    }

    /// The greeting that the RepoSync has synced, and the interval that is patched into the OperatorConfig.
    async fn settings(&self) -> [serde_json::Value; 2] {
        let cluster = connect(&self.entry("kubesync_cluster").folder.join("kubeconfig")).await;
        let get = async |api_version, kind, namespace, name| {
            cluster.get(&ObjectRef::new(api_version, kind, Some(namespace), name)).await.unwrap().unwrap().into_json()
        };
        let config = get("monitoring.googleapis.com/v1", "OperatorConfig", "gmp-public", "config").await;
        let synced = get("v1", "ConfigMap", "shop", "settings").await;
        [synced["data"]["greeting"].clone(), config["collection"]["kubeletScraping"]["interval"].clone()]
    }

    fn destroy_leaves_nothing(&self) {
        let daemons = Daemons::of(&self.sandbox);
        let destroyed = printed(&self.run("destroy -auto-approve").success());
        assert!(!destroyed.contains("were not deleted"), "{destroyed}");
        assert_eq!((daemons.running(), files_in(&self.sandbox.path("ledger"))), (0, vec![]));
    }
}

#[rstest]
#[tokio::test]
async fn one_apply_makes_the_quickstart_and_makes_it_again_after_its_cluster_has_died(
    #[values(Tool::Terraform, Tool::Tofu)] cli: Tool,
) {
    let checkout = Checkout::new(cli).await;
    checkout.apply();
    assert_eq!(checkout.settings().await, ["hello", "30s"]);

    let group = files::read(&checkout.entry("kubesync_cluster").folder.join("kube-apiserver.pid")).unwrap();
    let log = File::open(checkout.entry("kubesync_cluster").folder.join("kube-apiserver.log")).unwrap();
    let first = Daemons::of(&checkout.sandbox);
    rustix::process::kill_process_group(Pid::from_raw(group.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    Daemons(vec![log]).await_exit();

    assert_says(&checkout.apply(), &["kubesync_cluster.this must be replaced", "false -> true # forces replacement"]);
    assert_eq!(checkout.settings().await, ["hello", "30s"]);
    assert_eq!(first.running(), 0);
    checkout.destroy_leaves_nothing();
}

#[tokio::test]
async fn a_changed_file_is_a_commit_that_gets_synced_and_a_foreign_commit_is_drift() {
    let checkout = Checkout::new(Tool::Terraform).await;
    checkout.apply();
    let settings = format!("{QUICKSTART}/repository/shop/settings.yaml");
    checkout.sandbox.write(&settings, checkout.sandbox.read(&settings).replace("hello", "welcome"));
    assert_says(&checkout.apply(), &["0 added, 3 changed, 0 destroyed"]);
    assert_eq!(checkout.settings().await, ["welcome", "30s"]);

    let repository =
        Repository::open(&checkout.entry("kubesync_git_repository").folder.join("repository.git")).unwrap();
    let files = repository.files(DEFAULT_BRANCH).await.unwrap();
    let foreign = Change { write: [("notes.txt".parse().unwrap(), b"by hand".to_vec())].into(), ..Change::default() };
    repository.commit(DEFAULT_BRANCH, &foreign, "by hand").await.unwrap();
    assert_says(&checkout.apply(), &[r#""by hand" -> null"#]);
    assert_eq!(repository.files(DEFAULT_BRANCH).await.unwrap(), files);
}

#[tokio::test]
#[cfg_attr(not(has = "kind"), ignore = "needs Docker, and KUBESYNC_TEST_KIND")]
async fn the_quickstart_runs_on_kind_and_its_destroy_leaves_no_container() {
    let _turn = kind::turn().await;
    let checkout = Checkout::new(Tool::Terraform).await;
    checkout.sandbox.write(&format!("{QUICKSTART}/terraform.tfvars"), r#"backend = "kind""#);
    checkout.apply();
    let cluster = checkout.entry("kubesync_cluster");
    assert_eq!(kind::nodes(&cluster).len(), 1);
    assert_eq!(checkout.settings().await, ["hello", "30s"]);
    checkout.destroy_leaves_nothing();
    assert_eq!(kind::nodes(&cluster).len(), 0);
}

#[tokio::test]
async fn bad_settings_fail_validation_at_their_attribute() {
    let checkout = Checkout::new(Tool::Terraform).await;
    let bad = r#"
      resource "kubesync_cluster" "a" { name = "Dev" }
      resource "kubesync_cluster" "b" {
        name    = "b"
        workers = 2
      }
      resource "kubesync_git_repository" "c" { files = { "../escape" = "" } }"#;
    checkout.sandbox.write(&format!("{QUICKSTART}/bad.tf"), bad);
    let refusal = printed(&checkout.run("validate").failure());
    assert_says(
        &refusal,
        &[r#""Dev" is not a name"#, r#"`workers` needs backend = "kind""#, "line 5", "is not a path inside"],
    );
}

#[tokio::test]
async fn an_engine_resource_installs_a_release_and_its_destroy_takes_that_away() {
    let checkout = Checkout::new(Tool::Terraform).await;
    let (local, cluster) = local_cluster::start(&checkout.sandbox).await;
    let release: Vec<_> = kubesync_infra::crds::config_sync().unwrap();
    let texts: Vec<_> = release.iter().map(|crd| crd.json().to_string()).collect();
    let manifest = checkout.sandbox.write("release.yaml", texts.join("\n---\n"));
    let resource = format!(
        "resource \"kubesync_engine\" \"real\" {{\n provider = kubesync.infra\n kubeconfig = file(\"{}\")\n config_sync_manifest = \"{}\"\n}}",
        local.kubeconfig_path().display(),
        manifest.display()
    );
    checkout.sandbox.write(&format!("{QUICKSTART}/real.tf"), resource);

    checkout.run("apply -auto-approve -target kubesync_engine.real").success();
    assert!(cluster.get(&release[0].reference()).await.unwrap().is_some());
    checkout.run("destroy -auto-approve -target kubesync_engine.real").success();
    assert!(cluster.get(&release[0].reference()).await.unwrap().is_none_or(|crd| crd.is_terminating()));
}

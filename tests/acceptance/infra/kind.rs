use assert_cmd::prelude::*;
use tokio::sync::{Mutex, MutexGuard};

use super::*;

const USERS_KUBECONFIG: (&str, &str) = ("home/.kube/config", "# not to be touched\n");

/// Takes the one turn on kind, whose clusters are too heavy to start side by side.
pub async fn turn() -> MutexGuard<'static, ()> {
    static KIND: Mutex<()> = Mutex::const_new(());
    KIND.lock().await
}

fn docker(args: &[&str]) -> String {
    String::from_utf8(Command::new("docker").args(args).assert().success().get_output().stdout.clone()).unwrap()
}

/// The containers of an entry's cluster, running or not.
pub fn nodes(entry: &kubesync_infra::ledger::Listing) -> Vec<String> {
    let label = format!("label=io.x-k8s.kind.cluster=ks-{}-{}", entry.record.name, entry.record.id);
    docker(&["ps", "--all", "--quiet", "--filter", &label]).lines().map(str::to_owned).collect()
}

fn deployment(namespace: &str) -> String {
    let pod = "{ metadata: { labels: { app: a } }, spec: { containers: [{ name: a, image: 'registry.k8s.io/pause:3.10.1' }] } }";
    let spec = format!("{{ selector: {{ matchLabels: {{ app: a }} }}, template: {pod} }}");
    format!(
        "{{ apiVersion: apps/v1, kind: Deployment, metadata: {{ name: a, namespace: {namespace} }}, spec: {spec} }}"
    )
}

/// An image that holds one of the sandbox's folders, removed when it is dropped.
pub struct Image(pub String);

impl Image {
    pub fn import(sandbox: &Sandbox, folder: &str) -> Self {
        let name = format!("localhost/kubesync-test:{}", fastrand::u32(..));
        sandbox.command("tar").args(["-cf", "image.tar", "-C", folder, "."]).assert().success();
        docker(&["import", sandbox.path("image.tar").to_str().unwrap(), &name]);
        Self(name)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        Command::new("docker").args(["image", "rm", &self.0]).output().ok();
    }
}

#[tokio::test]
#[cfg_attr(not(has = "kind"), ignore = "needs Docker, and KUBESYNC_TEST_KIND")]
async fn a_run_on_kind_gets_its_workers_configuration_and_images_and_exports_logs_after_a_failure() {
    let _turn = turn().await;
    let pods = format!(
        "
  - commit: {{ write: {{ a.yaml: {} }} }}
  - synced: {{}}
  - expect: {{ apiVersion: apps/v1, kind: Deployment, metadata: {{ name: a, namespace: shop }}, status: {{ availableReplicas: 1 }} }}
  - expect: {{ apiVersion: v1, kind: Service, metadata: {{ name: kubernetes, namespace: default }}, spec: {{ clusterIP: 10.97.0.1 }} }}",
        deployment("shop")
    );
    let sandbox = with_scenarios(&[("pods", &[&pods]), ("wrong", &[SYNC, WRONG])]);
    sandbox.write(USERS_KUBECONFIG.0, USERS_KUBECONFIG.1);
    sandbox.write("kind.yaml", "networking: { serviceSubnet: 10.97.0.0/16 }");
    let image = Image::import(&sandbox, "e2e");

    let args = format!("run e2e --cluster kind --kind-workers 1 --kind-config kind.yaml --kind-load {}", image.0);
    let run = Background::start(&mut kubesync(&sandbox, &args)).until("passed", "set-up");
    let entry = sandbox.entries().remove(0);
    let holds_image =
        |node: &String| docker(&["exec", node, "ctr", "--namespace=k8s.io", "images", "ls"]).contains(&image.0);
    assert_eq!(nodes(&entry).iter().map(holds_image).collect::<Vec<_>>(), [true, true]);

    assert_eq!(run.exit_code(), Some(1));
    assert_eq!(
        junit(&sandbox, "artifacts/junit_kind-builtin.xml"),
        ["set-up passed", "pods passed", "wrong failed", "teardown passed"]
    );
    let logs = files_in(&sandbox.path("artifacts/logs"));
    assert_eq!(logs.iter().filter(|path| path.ends_with("kubelet.log")).count(), 2, "{logs:?}");
    assert!(!logs.iter().any(|path| path.ends_with("inspect.json")), "{logs:?}");
    assert_eq!(nodes(&entry), Vec::<String>::new());
    assert_eq!(sandbox.read(USERS_KUBECONFIG.0), USERS_KUBECONFIG.1);
}

#[test]
fn kind_gets_the_image_of_the_version_and_its_cluster_is_deleted_in_the_engine_that_has_it() {
    // Both only take notes. The deletion fails while the file `busy` is there, which leaves the entry for `down`.
    const KIND: &str = r#"#!/bin/sh
echo "$1 $KIND_EXPERIMENTAL_PROVIDER ${DOCKER_CONTEXT-none} ${DOCKER_HOST-none}" >>"$HOME/calls"
case $1 in create) cp kind-config.json "$HOME" && exit 1 ;; delete) [ ! -e "$HOME/busy" ] ;; esac"#;
    const DOCKER: &str = "#!/bin/sh\nif [ $1 = -v ]; then echo Docker version 28; else echo colima; fi";
    let sandbox = Sandbox::default();
    for (name, script) in [("tools/kind", KIND), ("tools/docker", DOCKER)] {
        files::write_program(&sandbox.path(name), script.as_bytes()).unwrap();
    }
    let busy = sandbox.write("home/busy", "");
    let mut up = kubesync(&sandbox, "up --cluster kind --kubernetes 1.30");
    let path = format!("{}:{}", sandbox.path("tools").display(), std::env::var("PATH").unwrap());
    let elsewhere =
        [("DOCKER_HOST", "unix:///nonexistent"), ("DOCKER_CONTEXT", "b"), ("KIND_EXPERIMENTAL_PROVIDER", "podman")];
    for (name, _) in elsewhere {
        up.env_remove(name);
    }
    up.env("KUBESYNC_TOOLS", "tools").env("PATH", path).assert().code(3);
    assert_says(&sandbox.read("home/kind-config.json"), &["kindest/node:v1.30.13@sha256:"]);

    std::fs::remove_file(busy).unwrap();
    sandbox.write("home/calls", "");
    kubesync(&sandbox, "down").envs(elsewhere).assert().success();
    assert_eq!(sandbox.read("home/calls"), "delete docker colima none\nget docker colima none\n");
}

#[test]
fn kind_without_docker_exits_3_says_so_and_leaves_no_entry() {
    let sandbox = Sandbox::default();
    files::write_program(&sandbox.path("tools/kind"), b"#!/bin/sh\necho no docker here >&2\nexit 1\n").unwrap();
    let up = kubesync(&sandbox, "up --cluster kind").env("KUBESYNC_TOOLS", "tools").assert().code(3);
    assert_says(&printed(&up), &["kind cannot reach Docker", "no docker here"]);
    assert_eq!(sandbox.entries().len(), 0);
}

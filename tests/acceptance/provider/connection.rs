//! The provider block, and how requests survive a bad connection.

use std::os::unix::fs::PermissionsExt as _;

use kubesync_infra::tools::Tool;
use kubesync_tests::{Fault, Relay, Space, Terraform, World, assert_says, block_on};
use rstest::rstest;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use super::{config_map, manifest};

fn one(name: &str, more: &str) -> String {
    manifest(name, &config_map(name, "{a: b}"), more)
}

#[test]
fn every_way_to_connect_works_side_by_side() {
    let space = Space::default();
    let (terraform, (host, authority), token) = (Terraform::new(&space), space.server(), space.token(None));
    let mut kubeconfig = space.kubeconfig();
    let context = kubeconfig["current-context"].take();
    terraform.sandbox.write("home/no-context", kubeconfig.to_string());
    terraform.sandbox.write("home/only-context", json!({ "current-context": context }).to_string());
    let credential = json!({ "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": { "token": "%s" } });
    let plugin = terraform.sandbox.write("plugin", format!("#!/bin/sh\nprintf '{credential}' \"$1$REST\"\n"));
    std::fs::set_permissions(&plugin, std::fs::Permissions::from_mode(0o755)).unwrap();

    let server = format!("host = {host:?}\ncluster_ca_certificate = {authority:?}");
    let [certificate, key] = ["certificate", "key"].map(|it| space.pem(&format!("/users/0/user/client-{it}-data")));
    let (start, rest) = token.split_at(9);
    let ways = [
        ("text", format!("kubeconfig = {:?}", space.kubeconfig().to_string())),
        ("context", format!("config_path = \"~/no-context\"\nconfig_context = {context}")),
        ("merged", "config_paths = [\"~/no-context\", \"~/only-context\"]".to_owned()),
        ("token", format!("{server}\ntoken = {token:?}")),
        ("insecure", format!("host = {:?}\ninsecure = true\ntoken = {token:?}", host.trim_start_matches("https://"))),
        ("certificate", format!("{server}\nclient_certificate = {certificate:?}\nclient_key = {key:?}")),
        (
            "exec",
            format!(
                "{server}\nexec {{\n api_version = \"client.authentication.k8s.io/v1\"\n command = \"{}\"\n args = [{start:?}]\n env = {{ REST = {rest:?} }}\n}}",
                plugin.display()
            ),
        ),
    ];
    terraform
        .connect(&ways.each_ref().map(|(name, settings)| format!("cluster \"{name}\" {{\n{settings}\n}}\n")).concat());
    terraform.config(
        &(ways.each_ref().map(|(name, _)| one(name, &format!("cluster = \"{name}\""))).concat()
            + &one("variables", "")),
    );
    let variables = [("KUBE_HOST", &host), ("KUBE_CLUSTER_CA_CERT_DATA", &authority), ("KUBE_TOKEN", &token)];
    Terraform::finished(&terraform.command(&["apply", "-auto-approve"]).envs(variables).output().unwrap(), 0);
    for name in ways.map(|(name, _)| name).into_iter().chain(["variables"]) {
        assert!(space.has(&format!("v1/ConfigMap/{name}")), "{name}");
    }
    assert!(!terraform.state().contains(rest));
}

#[test]
fn proxy_url_tunnels_to_a_server_that_only_the_proxy_can_reach() {
    let space = Space::default();
    let (terraform, (host, authority), token) = (Terraform::new(&space), space.server(), space.token(None));
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let proxy = listener.local_addr().unwrap();
    let tunnel = async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0 {}
            assert_says(&head, &["CONNECT 127.0.0.1:1 "]);
            let mut server = TcpStream::connect(host.trim_start_matches("https://")).await.unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    };
    let _tunnel = block_on(async { Some(AbortOnDropHandle::new(tokio::spawn(tunnel))) });
    terraform.connect(&format!(
        "host = \"https://127.0.0.1:1\"\nproxy_url = \"http://{proxy}\"\ncluster_ca_certificate = {authority:?}\ntoken = {token:?}"
    ));
    terraform.config(&one("a", "timeouts { create = \"30s\" }")).converge();
    assert!(space.has("v1/ConfigMap/a"));
}

#[test]
fn no_cluster_is_guessed() {
    let space = Space::default();
    let terraform = Terraform::new(&space);
    let default = terraform.sandbox.write("home/.kube/config", space.kubeconfig().to_string());
    terraform.connect("cluster \"europe\" {}").config(&one("a", ""));
    let error = Terraform::finished(&terraform.command(&["plan"]).env("KUBECONFIG", default).output().unwrap(), 1);
    assert_says(&error, &["No cluster is named", "config_path", "kubeconfig", "host", "in_cluster"]);
    assert_says(&terraform.config(&one("a", "cluster = \"eruope\"")).plan_fails(), &["did you mean `europe`?"]);
    assert_says(&terraform.connect("in_cluster = true").config(&one("a", "")).plan_fails(), &["pod's ServiceAccount"]);
}

#[test]
fn a_failing_credential_plugin_gives_its_reason_and_none_of_its_output() {
    let space = Space::default();
    let terraform = Terraform::new(&space);
    let exec = "exec {\n api_version = \"v1\"\n command = \"sh\"\n args = [\"-c\", \"echo $A$A; echo log in first >&2; exit 1\"]\n env = { A = \"hush\" }\n}";
    let error = terraform.connect(&format!("host = {:?}\n{exec}", space.server().0)).config(&one("a", "")).plan_fails();
    assert!(error.contains("log in first") && !error.contains("hush"), "{error}");
}

#[rstest]
fn unknown_settings_plan_offline(#[values(Tool::Terraform, Tool::Tofu)] cli: Tool) {
    let space = Space::default();
    let (terraform, relay) = (Terraform::with(cli, &space), Relay::start(&space));
    let later = format!("resource \"terraform_data\" \"cluster\" {{\n input = {{\n{}\n}}\n}}\n", relay.settings());
    let settings =
        ["host", "cluster_ca_certificate"].map(|name| format!("{name} = terraform_data.cluster.output.{name}"));
    terraform.connect(&settings.join("\n")).config(&(later + &one("a", ""))).plan();
    assert_eq!(relay.take(), [""; 0]);
    terraform.converge();
    assert!(space.has("v1/ConfigMap/a"));
}

#[test]
fn another_name_for_the_same_cluster_replaces_nothing() {
    let space = Space::default();
    let (terraform, target) = (Terraform::new(&space), space.target("v1/ConfigMap/a"));
    terraform.config(&one("a", "")).apply();
    let (uid, path) = (space.field(&target, "metadata.uid"), space.world.test_cluster.kubeconfig_path());
    terraform.connect(&format!("config_path = \"{0}\"\ncluster \"eu\" {{ config_path = \"{0}\" }}", path.display()));
    assert_says(&terraform.config(&one("a", "cluster = \"eu\"")).converge(), &["0 added, 1 changed, 0 destroyed"]);
    assert_eq!(space.field(&target, "metadata.uid"), uid);
}

#[test]
fn throttling_and_dropped_connections_are_retried() {
    let space = Space::default();
    let (terraform, relay) = (Terraform::new(&space), Relay::start(&space));
    let bundle = format!(
        "resource \"kubesync_bundle\" \"b\" {{\n name = \"$NS\"\n manifests = {:?}\n}}\n",
        config_map("b", "{}")
    );
    let patch =
        super::patch("it", "v1/ConfigMap/a", "patch = { data = { c = \"d\" } }\ndepends_on = [kubesync_manifest.a]");
    terraform.connect(&relay.settings()).config(&(one("a", "") + &bundle + &patch));
    let mut tries = std::collections::HashMap::<String, usize>::new();
    relay.decide(move |_, line| match *tries.entry(line.to_owned()).and_modify(|tries| *tries += 1).or_default() % 4 {
        0 => Fault::Status(429),
        1 => Fault::Drop,
        _ => Fault::None,
    });
    terraform.converge();
    assert_eq!(space.field(&space.target("v1/ConfigMap/a"), "data"), json!({ "a": "b", "c": "d" }));
    terraform.destroy();
    assert!(!space.has("v1/ConfigMap/a") && !space.has("v1/ConfigMap/b"));
}

#[test]
fn a_server_that_never_answers_fails_at_the_deadline_and_names_the_request_timeout() {
    let space = Space::default();
    let (terraform, silent) = (Terraform::new(&space), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    terraform.connect(&format!("host = \"http://{}\"\nrequest_timeout = \"100ms\"", silent.local_addr().unwrap()));
    let error = terraform.config(&one("a", "timeouts { create = \"1s\" }")).apply_fails();
    assert_says(&error, &["gave up after 1s", "request timeout of 100ms"]);
}

#[test]
fn an_apply_outlasts_a_restart_of_the_api_server_and_ignores_an_aggregated_api_that_is_down() {
    let space = Space::in_world(World::start());
    space.apply(
        "test",
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.acme.com}, spec: {group: down.acme.com,
          version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $NS, name: nobody}}}",
    );
    let (terraform, target) = (Terraform::new(&space), space.target("v1/ConfigMap/a"));
    terraform.config(&one("a", "wait_for {\n fields = { \"data.go\" = \"now\" }\n}"));
    terraform.apply_while(0, || {
        space.wait(&target, |_| true);
        let plane = space.world.test_cluster.control_plane().unwrap();
        plane.api_server().stop().unwrap();
        block_on(plane.start_api_server()).unwrap();
        space.edit("test", &target, "data: {go: now}");
    });
    terraform.assert_settled();
}

#[test]
fn an_interrupt_ends_a_wait_and_says_what_is_left() {
    let space = Space::default();
    let terraform = Terraform::new(&space);
    terraform.config(&one("a", "wait_for {\n fields = { \"data.never\" = \"*\" }\n}"));
    let mut command = terraform.command(&["apply", "-auto-approve"]);
    let piped = std::process::Stdio::piped;
    let child = std::os::unix::process::CommandExt::process_group(&mut command, 0)
        .stdout(piped())
        .stderr(piped())
        .spawn()
        .unwrap();
    space.wait(&space.target("v1/ConfigMap/a"), |_| true);
    // As Ctrl-C does, this reaches the provider too.
    assert!(
        terraform
            .sandbox
            .command("sh")
            .args(["-c", &format!("kill -s INT -- -{}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_says(
        &Terraform::finished(&child.wait_with_output().unwrap(), 1),
        &["Interrupted", "The next apply takes it up"],
    );
}

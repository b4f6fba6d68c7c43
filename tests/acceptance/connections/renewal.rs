//! Credentials that run out, and plugins and proxies that hold a request up.

use std::time::Duration;

use http::{StatusCode, header};
use kubesync_infra::{files, http::plain, kubeconfig, pki};
use kubesync_objects::{Cluster, Connection, Deadline, Expired, Selector, concurrently};
use kubesync_tests::{Sandbox, Space, Terraform, assert_says, block_on};
use rstest::rstest;
use serde_json::{Value, json};

use super::gateway::{Gateway, authorize};

/// Notes its run, does `$FIRST`, and prints the token that is in the file `token`.
const PLUGIN: &str = r#"#!/bin/sh
cd "$(dirname "$0")"
echo >>runs
eval "${FIRST-}"
echo "{\"kind\": \"ExecCredential\", \"status\": {\"token\": \"$(cat token)\"${MORE-}}}"
"#;

/// A gateway with tokens of its own, of which it takes only the one in the sandbox's file `token`.
struct Login {
    space: Space,
    terraform: Terraform,
    cluster: Value,
    _gateway: Gateway,
}

impl Login {
    fn start() -> Self {
        let space = Space::default();
        let (terraform, admin, authority) =
            (Terraform::new(&space), space.token(None), pki::Authority::new("a").unwrap());
        let file = terraform.sandbox.write("token", "first");
        files::write_program(&terraform.sandbox.path("plugin"), PLUGIN.as_bytes()).unwrap();
        let identity = authority.server([127, 0, 0, 1].into()).unwrap();
        let gateway = Gateway::start(&space, "127.0.0.1:0", Some(&identity), move |request| {
            if request.headers[header::AUTHORIZATION] != format!("Bearer {}", files::read(&file).unwrap()) {
                return Some(plain(StatusCode::UNAUTHORIZED, "expired"));
            }
            authorize(request, &admin);
            None
        });
        let authority = terraform.sandbox.write("ca.crt", authority.certificate());
        let cluster =
            json!({ "server": format!("https://127.0.0.1:{}", gateway.port), "certificate-authority": authority });
        Self { space, terraform, cluster, _gateway: gateway }
    }

    fn sandbox(&self) -> &Sandbox {
        &self.terraform.sandbox
    }

    fn connection(&self, user: &Value) -> Connection {
        Connection::from_file(self.sandbox().write("config", kubeconfig::render("a", &self.cluster, user)))
    }

    fn runs(&self) -> usize {
        std::fs::read(self.sandbox().path("runs")).unwrap_or_default().len()
    }

    /// Reads the namespace many times at once.
    fn read(&self, cluster: &Cluster) -> Result<(), kubesync_objects::Error> {
        let uri = format!("/api/v1/namespaces/{}", self.space.namespace);
        let reads = (0..8).map(|_| cluster.call(http::Method::GET, &uri, None)).collect();
        block_on(concurrently(reads)).into_iter().try_for_each(|answer| answer.map(drop))
    }
}

fn plugin(variable: &str, value: &str) -> Value {
    json!({ "exec": { "command": "./plugin", "env": [{ "name": variable, "value": value }] } })
}

#[rstest]
#[case::plugin_without_an_expiry(plugin("MORE", ""), 2)]
#[case::plugin_whose_token_is_revoked_early(plugin("MORE", r#", "expirationTimestamp": "2999-01-01T00:00:00Z""#), 2)]
#[case::token_file(json!({ "tokenFile": "token" }), 0)]
fn an_apply_outlasts_its_token(#[case] user: Value, #[case] runs: usize) {
    let login = Login::start();
    let (space, gate) = (&login.space, login.space.target("v1/ConfigMap/gate"));
    login.connection(&user);
    let resource = |name: &str, more: &str| {
        let manifest = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: $NS}}}}");
        format!("resource \"kubesync_manifest\" \"{name}\" {{\n manifest = \"{manifest}\"\n{more}\n}}\n")
    };
    let gated = resource("gate", "wait_for {\n fields = { \"data.go\" = \"now\" }\n}");
    login
        .terraform
        .connect("config_path = \"config\"")
        .config(&(gated + &resource("late", "depends_on = [kubesync_manifest.gate]")));
    login.terraform.apply_while(0, || {
        space.wait(&gate, |_| true);
        login.sandbox().write("token", "second");
        space.edit("test", &gate, "data: {go: now}");
    });
    assert!(space.has("v1/ConfigMap/late"));
    // The plan has a process, and so a run of the plugin, of its own.
    assert_eq!(login.runs(), runs + runs.min(1));
}

#[test]
fn a_watch_goes_on_with_the_next_token() {
    let login = Login::start();
    let cluster = block_on(login.connection(&plugin("MORE", "")).open()).unwrap();
    let kind = block_on(cluster.kind("v1", "Secret")).unwrap();
    login.sandbox().write("token", "second");
    let selector = Selector { namespace: Some(login.space.namespace.clone()), ..Selector::default() };
    let changes = futures::StreamExt::take(cluster.watch(&kind, &selector), 2);
    let changes: Vec<_> = block_on(futures::StreamExt::collect(changes));
    assert!(
        matches!(changes[..], [kubesync_objects::Change::Broken(_), kubesync_objects::Change::Listed(_)]),
        "{changes:?}"
    );
}

#[test]
fn a_plugin_runs_once_for_all_requests_and_again_when_its_token_has_expired() {
    let login = Login::start();
    let expiry = |year| format!(r#", "expirationTimestamp": "{year}-01-01T00:00:00Z""#);
    let open = |year| block_on(login.connection(&plugin("MORE", &expiry(year))).open()).unwrap();
    let (lasting, expired) = (open(2999), open(2001));
    assert_eq!(login.runs(), 0);
    (0..2).for_each(|_| login.read(&lasting).unwrap());
    assert_eq!(login.runs(), 1);
    (0..2).for_each(|_| login.read(&expired).unwrap());
    assert_eq!(login.runs(), 3);
}

#[test]
fn a_plugin_may_take_longer_than_one_request_may_and_leave_a_child_behind() {
    let login = Login::start();
    let connection = login.connection(&plugin("FIRST", "sleep 5 >/dev/null & sleep 0.2"));
    let cluster =
        block_on(Connection { request_timeout: Some(Duration::from_millis(50)), ..connection }.open()).unwrap();
    block_on(cluster.authenticate()).unwrap();
    login.read(&cluster.with_request_timeout(Duration::from_mins(1))).unwrap();
    assert_eq!(login.runs(), 1);
}

#[test]
fn a_plugin_that_hangs_is_ended_with_the_deadline_and_quoted() {
    let login = Login::start();
    let hang = plugin("FIRST", "echo open https://login.test and enter ABCD >&2; exec sleep 600 3>alive");
    let alive = login.sandbox().path("alive");
    assert!(login.sandbox().command("mkfifo").arg(&alive).status().unwrap().success());
    let (cluster, stop) =
        (block_on(login.connection(&hang).open()).unwrap(), tokio_util::sync::CancellationToken::new());
    let cluster = cluster.within(Deadline::default().or_when(stop.clone()));
    let error = std::thread::scope(|scope| {
        let reading = scope.spawn(|| login.read(&cluster).unwrap_err());
        // The pipe opens when the plugin has got that far, and ends when it has died.
        let mut alive = std::fs::File::open(alive).unwrap();
        let impatient = cluster.within(Deadline::after(Duration::from_millis(1)));
        while !login.read(&impatient).unwrap_err().to_string().contains("ABCD") {}
        stop.cancel();
        std::io::read_to_string(&mut alive).unwrap();
        reading.join().unwrap()
    });
    assert_eq!((error.expired, login.runs()), (Some(Expired::Interrupted), 1));
    assert_says(&error.to_string(), &["plugin has not finished: open https://login.test and enter ABCD"]);
}

#[test]
fn a_token_that_stays_refused_fails_after_one_more_run_of_its_plugin() {
    let login = Login::start();
    let cluster = block_on(login.connection(&plugin("FIRST", "cat() { echo wrong; }")).open()).unwrap();
    let error = block_on(cluster.within(Deadline::after(Duration::from_mins(1))).kind("v1", "Secret")).unwrap_err();
    assert_eq!((error.code(), error.expired, login.runs()), (Some(401), None, 2));
}

#[test]
fn a_certificate_that_is_refused_is_read_again_from_its_files() {
    let (space, sandbox) = (Space::default(), Sandbox::default());
    let stranger = pki::Authority::new("a").unwrap().client("a", "b").unwrap();
    sandbox.write("crt", stranger.certificate);
    sandbox.write("key", stranger.key);
    let user = json!({ "client-certificate": "crt", "client-key": "key" });
    let config = sandbox.write("config", kubeconfig::render("a", &space.kubeconfig()["clusters"][0]["cluster"], &user));
    let cluster = block_on(Connection::from_file(config).open()).unwrap();
    assert_eq!(block_on(cluster.kind("v1", "Secret")).unwrap_err().code(), Some(401));
    sandbox.write("crt", space.pem("/users/0/user/client-certificate-data"));
    sandbox.write("key", space.pem("/users/0/user/client-key-data"));
    block_on(cluster.kind("v1", "Secret")).unwrap();
}

#[test]
fn a_proxy_that_is_down_is_named_without_its_password() {
    let space = Space::default();
    let terraform = Terraform::new(&space);
    let read = "data \"kubesync_object\" \"a\" {\n api_version = \"v1\"\n kind = \"Namespace\"\n name = \"a\"\n timeouts { read = \"1s\" }\n}";
    let (proxy, _socket) = super::closed_port();
    terraform.config(read);
    let output =
        terraform.command(&["plan"]).env("KUBE_PROXY_URL", format!("http://me:hunter2@{proxy}")).output().unwrap();
    let error = Terraform::finished(&output, 1);
    assert!(error.contains(&format!("the proxy {proxy}")) && !error.contains("hunter2"), "{error}");
}

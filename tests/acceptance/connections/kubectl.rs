//! Gives each row of the table to kubectl and to Terraform, and compares who arrives and by which route.
//!
//! All of it runs in a network namespace with nothing but a loopback device, where names and addresses that are not
//! on loopback can still lead to our own servers.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::Command,
};

use assert_cmd::prelude::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{StatusCode, header};
use kubesync_infra::{
    files,
    pki::Identity,
    tools::{Tool, Tools},
};
use kubesync_objects::yaml;
use kubesync_tests::{Space, Terraform, World, assert_says, block_on, in_repository};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    gateway::{Gateway, answer, authorize},
    proxies::{Protocol, Proxy, Trail},
};

/// Set for the copy of the test that runs in the namespace.
const ISOLATED: &str = "KUBESYNC_TEST_ISOLATED";
const ISOLATE: &str = r#"
set -eu
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
ip address add 192.0.2.1/32 dev lo
ip address add 2001:db8::1/128 dev lo
mount -t tmpfs none /var/run
printf '127.0.0.1 localhost\n192.0.2.1 corp.test api.corp.test\n' >/var/run/hosts
mount --bind /var/run/hosts /etc/hosts
exec "$@"
"#;

/// Refuses each new ConfigMap with a message that says who sent it.
const WHO_AM_I: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: who-am-i}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: [who-am-i]}]
  variables:
    - {name: user, expression: dyn(request.userInfo)}
    - {name: extra, expression: 'has(variables.user.extra) ? variables.user.extra : {}'}
  validations:
    - expression: 'false'
      messageExpression: >-
        '<<' + ([variables.user.username.replace('system:serviceaccount:$NS:', '')]
        + (has(variables.user.uid) && variables.user.uid.size() < 36 ? [variables.user.uid] : [])
        + variables.user.groups.filter(group, !group.startsWith('system:'))
        + ('acme.com/scope' in variables.extra ? variables.extra['acme.com/scope'] : [])).join('+') + '>>'
";

/// What is given to both. `tests/data/connections/table.yaml` describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    name: String,
    #[serde(default)]
    cluster: Map<String, Value>,
    user: Option<Value>,
    #[serde(default)]
    files: BTreeMap<String, Value>,
    paths: Option<Vec<String>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    settings: BTreeMap<String, Value>,
    is: Option<String>,
    #[serde(default)]
    via: BTreeSet<String>,
    #[serde(default)]
    says: Vec<String>,
    kubectl: Option<Difference>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Difference {
    is: Option<String>,
    #[serde(default)]
    via: BTreeSet<String>,
    /// Words of the guide's entry for it.
    documented: String,
}

/// Who arrived, if anyone did, and by which route.
type Outcome = Option<(String, BTreeSet<String>)>;

#[test]
#[cfg_attr(not(has = "namespaces"), ignore = "needs user namespaces, IPv6 and ip")]
fn we_connect_where_kubectl_does_as_the_same_user_by_the_same_route() {
    if std::env::var_os(ISOLATED).is_some() {
        return compare();
    }
    // Nothing can be installed from inside.
    for tool in [Tool::Etcd, Tool::KubeApiserver, Tool::KubeControllerManager, Tool::Kubectl, Tool::Terraform] {
        block_on(Tools::from_env().unwrap().require(tool)).unwrap();
    }
    let mut inside = Command::new("unshare");
    inside.args(["--user", "--map-root-user", "--net", "--mount", "sh", "-c", ISOLATE, "isolate"]);
    inside.arg(std::env::current_exe().unwrap()).args(["--nocapture", "we_connect_where_kubectl_does"]);
    for name in std::env::vars().map(|(name, _)| name).filter(|name| name.to_lowercase().ends_with("_proxy")) {
        inside.env_remove(name);
    }
    let printed = inside.env(ISOLATED, "1").assert().success().get_output().stdout.clone();
    assert_says(&String::from_utf8_lossy(&printed), &["1 passed"]);
}

fn compare() {
    let bench = Bench::start();
    let table = files::read(&in_repository("tests/data/connections/table.yaml")).unwrap();
    let rows: Vec<Row> =
        serde_json::from_value(bench.expand(yaml::documents(&table).unwrap().remove(0).content)).unwrap();
    let guide = files::read(&in_repository("docs/guides/connections.md")).unwrap();
    assert!(rows.len() >= 60);
    let mut faults = Vec::new();
    for row in &rows {
        let paths = bench.write_files(row);
        let expected = row.is.clone().map(|user| (user, row.via.clone()));
        let (ours, printed) = bench.observe(row, &mut bench.terraform(row, &paths));
        let has_leak = bench.secrets.iter().any(|secret| printed.contains(secret)) || printed.contains("panic");
        if ours != expected || has_leak || !row.says.iter().all(|phrase| printed.contains(phrase)) {
            faults.push(format!("{}: we gave {ours:?}: {printed}", row.name));
        }
        assert_eq!(row.is.is_none(), !row.says.is_empty(), "{}: a failure must say why", row.name);

        let difference = row.kubectl.as_ref();
        let expected = difference.map_or(expected, |it| it.is.clone().map(|user| (user, it.via.clone())));
        let (theirs, printed) = bench.observe(row, &mut bench.kubectl(row, &paths));
        if theirs != expected {
            faults.push(format!("{}: kubectl gave {theirs:?}: {printed}", row.name));
        }
        if difference.is_some_and(|it| !guide.contains(&it.documented)) {
            faults.push(format!("{}: the guide does not list the difference", row.name));
        }
    }
    assert!(faults.is_empty(), "{} faults in {} rows:\n\n{}", faults.len(), rows.len(), faults.join("\n\n"));
}

/// An API server, with the users, gateways and proxies that the table names.
struct Bench {
    space: Space,
    terraform: Terraform,
    kubectl: PathBuf,
    /// Where the kubeconfigs and their files are. It is not the working folder.
    folder: PathBuf,
    trail: Trail,
    secrets: Vec<String>,
    _servers: Vec<Box<dyn Send>>,
}

impl Bench {
    fn start() -> Self {
        let space = Space::in_world(World::start());
        let (terraform, trail) = (Terraform::new(&space), Trail::default());
        let folder = terraform.sandbox.write("kube/api.crt", space.server().1).parent().unwrap().to_owned();
        Command::new(in_repository("tests/data/connections/prepare")).current_dir(&folder).assert().success();
        let mut secrets = vec!["hunter2".to_owned()];
        for name in ["alice", "bob"] {
            let account =
                space.apply("test", &format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}"));
            let token =
                block_on(kubesync_infra::engine::token(&space.cluster(), &space.namespace, &account.name)).unwrap();
            files::write(&folder.join(name), &token).unwrap();
            secrets.push(token);
        }
        let pod = Path::new("/var/run/secrets/kubernetes.io/serviceaccount");
        files::create_dir(pod).unwrap();
        let authorities = space.server().1 + &files::read(&folder.join("corp.crt")).unwrap();
        for (name, content) in [("token", &secrets[2]), ("ca.crt", &authorities), ("namespace", &space.namespace)] {
            files::write(&pod.join(name), content).unwrap();
        }
        admit_everyone(&space, &authorities);
        let servers = start_servers(&space, &folder, &trail, &secrets[2]);
        terraform.config(
            "resource \"kubesync_manifest\" \"it\" {\n manifest = \"{apiVersion: v1, kind: ConfigMap, metadata: {name: who-am-i, namespace: $NS}}\"\n}",
        );
        let kubectl = block_on(Tools::from_env().unwrap().require(Tool::Kubectl)).unwrap();
        Self { space, terraform, kubectl, folder, trail, secrets, _servers: servers }
    }

    /// Fills in the placeholders of every string.
    fn expand(&self, value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(|item| self.expand(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, self.expand(field))).collect(),
            Value::String(text) => {
                let mut pieces = text.split("${");
                let start = pieces.next().unwrap().to_owned();
                let filled =
                    pieces.map(|piece| piece.split_once('}').unwrap()).map(|(name, rest)| self.fill(name) + rest);
                (start + &filled.collect::<String>()).into()
            }
            other => other,
        }
    }

    fn fill(&self, placeholder: &str) -> String {
        let read = |name| files::read(&self.folder.join(name)).unwrap();
        match placeholder.split_once(' ') {
            Some(("base64", name)) => BASE64_STANDARD.encode(read(name)),
            Some(("wrapped", name)) => {
                let encoded = BASE64_STANDARD.encode(read(name));
                encoded.as_bytes().chunks(76).map(|line| String::from_utf8_lossy(line) + "\n").collect()
            }
            Some(("json", name)) => json!(read(name)).to_string(),
            _ if placeholder == "port" => self.space.server().0.rsplit(':').next().unwrap().to_owned(),
            _ if placeholder == "folder" => self.folder.display().to_string(),
            _ => read(placeholder),
        }
    }

    /// Writes the row's files, and gives the kubeconfigs' paths from the working folder.
    fn write_files(&self, row: &Row) -> Vec<String> {
        let mut cluster = json!({ "server": self.space.server().0, "certificate-authority": "api.crt" });
        cluster.as_object_mut().unwrap().extend(row.cluster.clone());
        let user = row.user.clone().unwrap_or_else(|| json!({ "token": self.fill("alice") }));
        self.terraform.sandbox.write("kube/config", kubesync_infra::kubeconfig::render("main", &cluster, &user));
        for (name, content) in &row.files {
            let text = content.as_str().map_or_else(|| content.to_string(), str::to_owned);
            let utf16 = || format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            let bytes = if name == "utf-16" { utf16() } else { text.clone().into_bytes() };
            self.terraform.sandbox.write(&format!("kube/{name}"), bytes);
        }
        let paths = row.paths.clone().unwrap_or_else(|| vec!["config".to_owned()]);
        paths.into_iter().map(|path| if path.is_empty() { path } else { format!("kube/{path}") }).collect()
    }

    fn terraform(&self, row: &Row, paths: &[String]) -> Command {
        let mut settings = row.settings.clone();
        settings.extend((!paths.is_empty()).then(|| ("config_paths".to_owned(), json!(paths))));
        let line = |(name, value): (&String, &Value)| format!("{name} = {value}\n");
        self.terraform.connect(&settings.iter().map(line).collect::<String>());
        self.terraform.command(&["apply", "-auto-approve"])
    }

    fn kubectl(&self, row: &Row, paths: &[String]) -> Command {
        let mut kubectl = self.terraform.sandbox.command(&self.kubectl);
        kubectl.args(["create", "configmap", "who-am-i", "--namespace", &self.space.namespace]);
        kubectl.env("KUBECONFIG", if paths.is_empty() { "/dev/null".to_owned() } else { paths.join(":") });
        for (name, value) in &row.settings {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let in_file = || self.terraform.sandbox.write(name, &value).display().to_string();
            match name.as_str() {
                // kubectl has no flags for these. It uses the pod's account by itself when it has no kubeconfig.
                "in_cluster" => &mut kubectl,
                "proxy_url" => kubectl.env("HTTPS_PROXY", value),
                "host" => kubectl.args(["--server", &value]),
                "config_context" => kubectl.args(["--context", &value]),
                "config_context_cluster" => kubectl.args(["--cluster", &value]),
                "config_context_auth_info" => kubectl.args(["--user", &value]),
                "insecure" => kubectl.arg(format!("--insecure-skip-tls-verify={value}")),
                "cluster_ca_certificate" => kubectl.args(["--certificate-authority", &in_file()]),
                "client_certificate" | "client_key" => {
                    kubectl.arg(format!("--{}={}", name.replace('_', "-"), in_file()))
                }
                _ => kubectl.arg(format!("--{}={value}", name.replace('_', "-"))),
            };
        }
        kubectl
    }

    /// Runs a client in the row's environment, and gives what it printed too.
    fn observe(&self, row: &Row, client: &mut Command) -> (Outcome, String) {
        let path = format!("{}:{}", self.folder.join("bin").display(), std::env::var("PATH").unwrap());
        client.env("PATH", path).env_remove("KUBERNETES_SERVICE_HOST").envs(&row.env);
        // Nothing can be created, and yet kubectl exits with 0 after a redirect that makes its write a read.
        let (is_kubectl, output) = (client.get_program() == self.kubectl, client.output().unwrap());
        let printed = Terraform::finished(&output, i32::from(!(is_kubectl && output.status.success())));
        let user =
            printed.split_once("<<").and_then(|(_, rest)| rest.split_once(">>")).map(|(user, _)| user.to_owned());
        (user.zip(Some(self.trail.take())), printed)
    }
}

/// Has the server take the certificates of the table's authority, and let anyone do anything but pass [`WHO_AM_I`].
fn admit_everyone(space: &Space, authorities: &str) {
    let groups = "[{kind: Group, name: 'system:authenticated'}, {kind: Group, name: 'system:unauthenticated'}]";
    let binding = format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: everyone}},
          roleRef: {{kind: ClusterRole, name: cluster-admin}}, subjects: {groups}}}"
    );
    let enforce = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
        metadata: {name: who-am-i}, spec: {policyName: who-am-i, validationActions: [Deny]}}";
    for object in [&binding, WHO_AM_I, enforce] {
        space.apply("test", object);
    }
    // Once it has started again, both the authority and the policy are in force.
    let cluster = &space.world.test_cluster;
    files::write(&cluster.entry().folder().join("ca.crt"), authorities).unwrap();
    block_on(cluster.control_plane().unwrap().start_api_server()).unwrap();
}

fn start_servers(space: &Space, folder: &Path, trail: &Trail, bobs_token: &str) -> Vec<Box<dyn Send>> {
    let read = |name: &str, extension| files::read(&folder.join(name).with_extension(extension)).unwrap();
    let identity = |name| Identity { certificate: read(name, "crt"), key: read(name, "key") };
    let mut servers: Vec<Box<dyn Send>> = Vec::new();
    for (name, port) in [("plain", 8001), ("gateway", 8443), ("self-signed", 8444), ("chained", 8445), ("marked", 8446)]
    {
        let (trail, bobs_token) = (trail.clone(), bobs_token.to_owned());
        let screen = move |request: &mut http::request::Parts| {
            trail.note(name);
            let uri = request.uri.path_and_query().unwrap().to_string();
            let redirect = |status, to: &str| Some(answer(status, header::LOCATION, to));
            match uri[1..].split_once('/') {
                Some(("moved", rest)) => return redirect(StatusCode::PERMANENT_REDIRECT, &format!("/{rest}")),
                Some(("found", rest)) => return redirect(StatusCode::FOUND, &format!("/{rest}")),
                Some(("loop", _)) => return redirect(StatusCode::TEMPORARY_REDIRECT, &uri),
                Some(("away", rest)) => {
                    return redirect(StatusCode::TEMPORARY_REDIRECT, &format!("https://localhost:8445/{rest}"));
                }
                _ => {}
            }
            if let Some(rest) = uri.strip_prefix("/k8s/clusters/c-1") {
                trail.note("prefix");
                request.uri = rest.parse().unwrap();
            }
            let login = format!("Basic {}", BASE64_STANDARD.encode("bob:hunter2"));
            if request.headers.get(header::AUTHORIZATION).is_some_and(|given| *given == login) {
                authorize(request, &bobs_token);
            }
            None
        };
        let identity = (name != "plain").then(|| identity(name));
        servers.push(Box::new(Gateway::start(space, &format!("[::]:{port}"), identity.as_ref(), screen)));
    }
    let login = Some("me@corp:hunter2/+");
    for (name, protocol, login, port) in [
        ("http", Protocol::Http, None, 3128),
        ("http-login", Protocol::Http, login, 3129),
        ("https", Protocol::Http, None, 3130),
        ("socks", Protocol::Socks5, None, 1080),
        ("socks-login", Protocol::Socks5, login, 1081),
    ] {
        let identity = (name == "https").then(|| identity("gateway"));
        servers.push(Box::new(Proxy { name, protocol, login, trail: trail.clone() }.start(port, identity.as_ref())));
    }
    servers
}

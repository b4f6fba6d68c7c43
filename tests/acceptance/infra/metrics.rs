//! Holds the metrics that an engine serves, and our reading of them, to Prometheus' own programs.

use std::{collections::BTreeMap, net::TcpListener, time::Instant};

use assert_cmd::prelude::*;
use kubesync_api::sync::SyncId;
use kubesync_infra::git::{Change, Repository};
use kubesync_runner::samples::{self, Samples, Series};
use serde_json::Value;

use super::*;

/// Scenarios must find the series under Config Sync's name, in which promtool takes `ns` for nanoseconds.
const INHERITED: &str = "config_sync_resource_ns_count metric names should not contain abbreviated units";

#[tokio::test]
#[cfg_attr(not(has = "prometheus"), ignore = "needs prometheus and promtool")]
async fn prometheus_accepts_the_built_in_engines_metrics() {
    judge(Vec::new()).await;
}

#[tokio::test]
#[cfg_attr(not(all(has = "prometheus", has = "config_sync")), ignore = "needs prometheus, promtool and Config Sync")]
async fn prometheus_accepts_the_metrics_of_config_sync_on_the_host() {
    judge(config_sync::on_host()).await;
}

async fn judge(options: Vec<PathBuf>) {
    let sandbox = Sandbox::default();
    kubesync(&sandbox, "up").args(options).assert().success();
    let announcement = sandbox.read("ledger/dev/engine.out");
    let address = announcement.lines().next().and_then(|line| line.strip_prefix("listening on ")).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    sandbox.write(
        "prometheus.yaml",
        format!("scrape_configs: [{{job_name: e, scrape_interval: 200ms, static_configs: [targets: ['{address}']]}}]"),
    );
    let mut prometheus = sandbox.command("prometheus");
    prometheus.args(["--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--log.level=warn"]);
    let _prometheus = Background::start(prometheus.arg(format!("--web.listen-address=127.0.0.1:{port}")));
    sync_twice(&sandbox).await;

    // A scrape cannot be watched for. The engine comes to rest, and then both have read the same text.
    let (start, mut scrapes) = (Instant::now(), tokio::time::interval(Duration::from_millis(200)));
    let text = loop {
        scrapes.tick().await;
        let text = get(&format!("http://{address}/metrics")).await.unwrap();
        let (ours, theirs) = (samples::parse(&text).unwrap(), read_by_prometheus(port).await);
        let has = |name: &str| ours.keys().filter(|series| series.name == format!("config_sync_{name}")).count() >= 2;
        let is_full = ["apply_operations_total", "apply_duration_seconds_bucket", "resource_ns_count"].map(has);
        if is_full == [true; 3] && ours == theirs {
            break text;
        }
        assert!(start.elapsed() < PATIENCE, "we read {ours:#?}\nand Prometheus {theirs:#?}");
    };

    let mut promtool = sandbox.command("promtool");
    promtool.args(["check", "metrics"]).stdin(File::open(sandbox.write("metrics.txt", &text)).unwrap());
    assert_eq!(printed(&promtool.assert()).trim(), INHERITED, "{text}");
}

/// Two syncs, so that a metric has series of several reconcilers.
async fn sync_twice(sandbox: &Sandbox) {
    let cluster = connect(&sandbox.path("ledger/dev/kubeconfig")).await;
    for name in ["a", "b"] {
        let repository = Repository::create(&sandbox.path(name)).await.unwrap();
        let namespace = format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n");
        let change = Change { write: [("all.yaml".parse().unwrap(), namespace.into())].into(), ..Change::default() };
        let commit = repository.commit("main", &change, "Declare a Namespace").await.unwrap();
        let mut sync = Object::new(&(&SyncId::root(name)).into());
        let git = serde_json::json!({ "repo": repository.url(), "branch": "main", "auth": "none" });
        sync.json_mut()["spec"] = serde_json::json!({ "sourceFormat": "unstructured", "git": git });
        cluster.apply(&sync, Apply::by("test")).await.unwrap();
        let is_synced =
            |live: Option<&Object>| live.is_some_and(|it| it.json()["status"]["lastSyncedCommit"] == *commit);
        cluster.wait(&sync.reference(), |live| is_synced(live).then_some(()).ok_or("not synced".into())).await.unwrap();
    }
}

/// The newest sample of each series, without the labels that a scrape adds.
async fn read_by_prometheus(port: u16) -> Samples {
    let answer = get(&format!(r#"http://127.0.0.1:{port}/api/v1/query?query={{__name__=~"config_sync_.*"}}"#)).await;
    let answer: Value = serde_json::from_str(&answer.unwrap_or_default()).unwrap_or_default();
    let sample = |result: &Value| {
        let mut labels: BTreeMap<String, String> = serde_json::from_value(result["metric"].clone()).unwrap();
        let [name, ..] = ["__name__", "job", "instance"].map(|added| labels.remove(added).unwrap());
        (Series { name, labels }, result["value"][1].as_str().unwrap().parse().unwrap())
    };
    answer["data"]["result"].as_array().into_iter().flatten().map(sample).collect()
}

async fn get(url: &str) -> reqwest::Result<String> {
    reqwest::Client::builder().no_proxy().build()?.get(url).send().await?.text().await
}

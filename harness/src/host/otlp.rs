//! Stands in for Config Sync's OpenTelemetry agents and collector: OTLP in, Prometheus text out.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::bail;
use kubesync_engine::Metrics;
use kubesync_objects::Object;
use prost::Message;
use tokio::net::UnixListener;
use tonic::server::Grpc;
use tonic::transport::Server;
use tonic_prost::ProstCodec;

/// How long the real collector goes on showing the series of a Pod that has gone quiet.
const RETENTION: Duration = Duration::from_mins(5);
/// The labels that an agent adds to each series, and the labels of its Pod that they come from.
const AGENT_LABELS: [(&str, &str); 5] = [
    ("configsync_sync_generation", "configsync.gke.io/sync-generation"),
    ("configsync_sync_kind", "configsync.gke.io/sync-kind"),
    ("configsync_sync_name", "configsync.gke.io/sync-name"),
    ("configsync_sync_namespace", "configsync.gke.io/sync-namespace"),
    ("k8s_deployment_name", kubesync_api::keys::DEPLOYMENT_NAME),
];

type Labels = BTreeMap<String, String>;
/// By name: the lines that introduce a metric, and those of its series.
type Families = BTreeMap<String, (String, String)>;

/// The newest export of each Pod. An export holds all of its series, as they are cumulative.
#[derive(Clone, Default)]
pub struct Collector(Arc<Mutex<HashMap<String, (Instant, Families)>>>);

impl Collector {
    /// Every series, in Prometheus' text format.
    pub fn render(&self) -> String {
        let mut exports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        exports.retain(|_, (received, _)| received.elapsed() < RETENTION);
        // The format wants all of a metric's series together, whichever Pod sent them.
        let mut texts = BTreeMap::new();
        for (name, (heading, series)) in exports.values().flat_map(|(_, families)| families) {
            *texts.entry(name).or_insert_with(|| heading.clone()) += series;
        }
        texts.into_values().collect()
    }
}

/// Takes the exports of one Pod.
pub(super) async fn receive(listener: UnixListener, collector: &Collector, pod: &Object) -> anyhow::Result<Infallible> {
    let own =
        [("k8s_pod_name", Some(pod.name())), ("k8s_pod_namespace", pod.namespace()), ("k8s_pod_uid", Some(pod.uid()))];
    let labels = AGENT_LABELS.map(|(name, source)| (name, pod.label(source))).into_iter().chain(own);
    let labels: Labels = labels.filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect();
    let (collector, uid) = (collector.clone(), pod.uid().to_owned());
    let export = tower::service_fn(move |request: tonic::Request<Export>| {
        let text = request.into_inner().to_prometheus(&labels);
        collector.0.lock().unwrap_or_else(PoisonError::into_inner).insert(uid.clone(), (Instant::now(), text));
        std::future::ready(Ok(tonic::Response::new(())))
    });
    // The service has one method, so the path needs no look.
    let service = tower::service_fn(move |request| {
        let export = export.clone();
        async { Ok::<_, Infallible>(Grpc::new(ProstCodec::default()).unary(export, request).await) }
    });
    Server::builder().serve_with_incoming(service, super::network::connections(listener)).await?;
    bail!("the metrics receiver has stopped")
}

impl Export {
    fn to_prometheus(&self, agent: &Labels) -> Families {
        let mut families = Families::new();
        for metric in self.resources.iter().flat_map(|it| &it.scopes).flat_map(|it| &it.metrics) {
            let name = format!("config_sync_{}", metric.name);
            let kind = match (&metric.histogram, &metric.sum) {
                (Some(_), _) => "histogram",
                (_, Some(_)) => "counter",
                _ => "gauge",
            };
            let heading = Metrics::heading(&name, kind, &metric.description);
            let (_, text) = families.entry(name).or_insert((heading, String::new()));
            let mut sample = |suffix: &str, attributes: &[Attribute], bound: Option<String>, value: f64| {
                let own =
                    attributes.iter().map(|it| (it.key.replace('.', "_"), it.value.clone().unwrap_or_default().text));
                let labels = agent.clone().into_iter().chain(own).chain(bound.map(|bound| ("le".to_owned(), bound)));
                let escape = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
                let labels: Vec<_> = labels.map(|(name, value)| format!("{name}=\"{}\"", escape(&value))).collect();
                writeln!(text, "config_sync_{}{suffix}{{{}}} {value}", metric.name, labels.join(",")).ok();
            };
            for point in metric.gauge.iter().chain(&metric.sum).flat_map(|it| &it.points) {
                sample("", &point.attributes, None, point.double + float(point.integer.into()));
            }
            for point in metric.histogram.iter().flat_map(|it| &it.points) {
                let bounds = point.bounds.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
                let mut total = 0;
                for (bound, count) in bounds.zip(&point.buckets) {
                    total += i128::from(*count);
                    sample("_bucket", &point.attributes, Some(bound), float(total));
                }
                sample("_sum", &point.attributes, None, point.sum);
                sample("_count", &point.attributes, None, float(total));
            }
        }
        families
    }
}

#[expect(clippy::cast_precision_loss, reason = "Prometheus has only floats")]
fn float(number: i128) -> f64 {
    number as f64
}

// The parts of OTLP's `ExportMetricsServiceRequest` that Config Sync fills in.

#[derive(Message)]
struct Export {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<Resource>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<Scope>,
}

#[derive(Message)]
struct Scope {
    #[prost(message, repeated, tag = "2")]
    metrics: Vec<Metric>,
}

#[derive(Message)]
struct Metric {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    description: String,
    #[prost(message, optional, tag = "5")]
    gauge: Option<Numbers>,
    #[prost(message, optional, tag = "7")]
    sum: Option<Numbers>,
    #[prost(message, optional, tag = "9")]
    histogram: Option<Histogram>,
}

#[derive(Message)]
struct Numbers {
    #[prost(message, repeated, tag = "1")]
    points: Vec<NumberPoint>,
}

/// Only one of its two values is sent.
#[derive(Message)]
struct NumberPoint {
    #[prost(double, tag = "4")]
    double: f64,
    #[prost(sfixed64, tag = "6")]
    integer: i64,
    #[prost(message, repeated, tag = "7")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Histogram {
    #[prost(message, repeated, tag = "1")]
    points: Vec<HistogramPoint>,
}

#[derive(Message)]
struct HistogramPoint {
    #[prost(double, tag = "5")]
    sum: f64,
    #[prost(fixed64, repeated, tag = "6")]
    buckets: Vec<u64>,
    #[prost(double, repeated, tag = "7")]
    bounds: Vec<f64>,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<Text>,
}

#[derive(Clone, Message)]
struct Text {
    #[prost(string, tag = "1")]
    text: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_get_the_prefix_the_agents_labels_and_cumulative_buckets() {
        let attributes = vec![Attribute { key: "a.b".into(), value: Some(Text { text: "say \"hi\"".into() }) }];
        let gauge = Some(Numbers { points: vec![NumberPoint { double: 0.0, integer: 3, attributes }] });
        let point = HistogramPoint { sum: 7.5, buckets: vec![1, 2], bounds: vec![5.0], attributes: Vec::new() };
        let metrics = vec![
            Metric { name: "declared".into(), gauge, ..Metric::default() },
            Metric { name: "took".into(), histogram: Some(Histogram { points: vec![point] }), ..Metric::default() },
        ];
        let export = Export { resources: vec![Resource { scopes: vec![Scope { metrics }] }] };
        let families = export.to_prometheus(&[("pod".into(), "p".into())].into());
        assert_eq!(
            families.values().flat_map(|(_, series)| series.lines()).collect::<Vec<_>>(),
            [
                r#"config_sync_declared{pod="p",a_b="say \"hi\""} 3"#,
                r#"config_sync_took_bucket{pod="p",le="5"} 1"#,
                r#"config_sync_took_bucket{pod="p",le="+Inf"} 3"#,
                r#"config_sync_took_sum{pod="p"} 7.5"#,
                r#"config_sync_took_count{pod="p"} 3"#,
            ]
        );
    }
}

//! Stands in for Config Sync's OpenTelemetry agents and collector: OTLP in, Prometheus text out.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::bail;
use kubesync_engine::Metrics;
use kubesync_objects::Object;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest as Export;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{Gauge, Histogram, Sum, metric::Data, number_data_point::Value};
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
        let text = to_prometheus(request.get_ref(), &labels);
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

fn to_prometheus(export: &Export, agent: &Labels) -> Families {
    let mut families = Families::new();
    for metric in export.resource_metrics.iter().flat_map(|it| &it.scope_metrics).flat_map(|it| &it.metrics) {
        let (kind, numbers, histograms) = match &metric.data {
            Some(Data::Gauge(Gauge { data_points })) => ("gauge", &data_points[..], &[][..]),
            Some(Data::Sum(Sum { data_points, .. })) => ("counter", &data_points[..], &[][..]),
            Some(Data::Histogram(Histogram { data_points, .. })) => ("histogram", &[][..], &data_points[..]),
            // Config Sync sends no other kind.
            _ => continue,
        };
        let name = format!("config_sync_{}", metric.name);
        let heading = Metrics::heading(&name, kind, &metric.description);
        let (_, text) = families.entry(name).or_insert((heading, String::new()));
        let mut sample = |suffix: &str, attributes: &[KeyValue], bound: Option<String>, value: f64| {
            let bound = bound.map(|bound| ("le".to_owned(), bound));
            let labels = agent.clone().into_iter().chain(attributes.iter().map(label)).chain(bound);
            let escape = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let labels: Vec<_> = labels.map(|(name, value)| format!("{name}=\"{}\"", escape(&value))).collect();
            writeln!(text, "config_sync_{}{suffix}{{{}}} {value}", metric.name, labels.join(",")).ok();
        };
        for point in numbers {
            match point.value {
                Some(Value::AsDouble(value)) => sample("", &point.attributes, None, value),
                Some(Value::AsInt(value)) => sample("", &point.attributes, None, float(value.into())),
                None => {}
            }
        }
        for point in histograms {
            let bounds = point.explicit_bounds.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
            let mut total = 0;
            for (bound, count) in bounds.zip(&point.bucket_counts) {
                total += i128::from(*count);
                sample("_bucket", &point.attributes, Some(bound), float(total));
            }
            sample("_sum", &point.attributes, None, point.sum());
            sample("_count", &point.attributes, None, float(total));
        }
    }
    families
}

fn label(attribute: &KeyValue) -> (String, String) {
    let text = match attribute.value.as_ref().and_then(|it| it.value.as_ref()) {
        Some(any_value::Value::StringValue(text)) => text.clone(),
        _ => String::new(),
    };
    (attribute.key.replace('.', "_"), text)
}

#[expect(clippy::cast_precision_loss, reason = "Prometheus has only floats")]
fn float(number: i128) -> f64 {
    number as f64
}

#[cfg(test)]
mod tests {
    use opentelemetry_proto::tonic::common::v1::AnyValue;
    use opentelemetry_proto::tonic::metrics::v1::{
        HistogramDataPoint, Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics,
    };

    use super::*;

    #[test]
    fn series_get_the_prefix_the_agents_labels_and_cumulative_buckets() {
        let value = Some(AnyValue { value: Some(any_value::Value::StringValue("say \"hi\"".into())) });
        let attributes = vec![KeyValue { key: "a.b".into(), value, ..KeyValue::default() }];
        let number = NumberDataPoint { value: Some(Value::AsInt(3)), attributes, ..NumberDataPoint::default() };
        let (bucket_counts, explicit_bounds) = (vec![1, 2], vec![5.0]);
        let buckets =
            HistogramDataPoint { sum: Some(7.5), bucket_counts, explicit_bounds, ..HistogramDataPoint::default() };
        let metrics = [
            ("declared", Data::Gauge(Gauge { data_points: vec![number] })),
            ("took", Data::Histogram(Histogram { data_points: vec![buckets], ..Histogram::default() })),
        ];
        let metrics = metrics.map(|(name, data)| Metric { name: name.into(), data: Some(data), ..Metric::default() });
        let scope_metrics = vec![ScopeMetrics { metrics: metrics.into(), ..ScopeMetrics::default() }];
        let export = Export { resource_metrics: vec![ResourceMetrics { scope_metrics, ..ResourceMetrics::default() }] };
        let families = to_prometheus(&export, &[("pod".into(), "p".into())].into());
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

//! Config Sync's metrics, with the names and labels that they have in Prometheus.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use kubesync_api::sync::SyncId;
use prometheus_client::{
    metrics::{counter, family::Family, gauge, histogram},
    registry::Registry,
};

type Labels = Vec<(&'static str, String)>;

/// Declares an enum of metrics, with each one's name and help text.
macro_rules! catalog {
    ($catalog:ident { $($variant:ident $name:literal $help:literal,)* }) => {
        #[derive(Clone, Copy)]
        pub enum $catalog { $($variant,)* }

        impl $catalog {
            const ALL: &[(&str, &str)] = &[$(($name, $help),)*];
        }
    };
}

catalog!(Counter {
    ApplyOperations "apply_operations" "Writes to declared objects",
    ResourceConflicts "resource_conflicts" "Writes that clashed with another writer",
    ResourceFights "resource_fights" "Objects that needed repair too often",
    InternalErrors "internal_errors" "Failures of the engine itself",
});

catalog!(Gauge {
    DeclaredResources "declared_resources" "Objects that a commit declares",
    LastApply "last_apply_timestamp" "When the last apply ended",
    LastSync "last_sync_timestamp" "When the last sync ended",
    ReconcilerErrors "reconciler_errors" "Errors in the status",
    PipelineError "pipeline_error_observed" "Whether a stage has an error",
    Resources "resource_count" "Objects in an inventory",
    ReadyResources "ready_resource_count" "Objects in an inventory that are ready",
    ResourceNamespaces "resource_ns_count" "Namespaces that an inventory's objects are in",
    ClusterScopedResources "cluster_scoped_resource_count" "Cluster-scoped objects in an inventory",
    Crds "crd_count" "CRDs in an inventory",
    KccResources "kcc_resource_count" "Config Connector objects in an inventory",
    ResourceGroups "resource_group_total" "Inventories",
});

catalog!(Timer {
    Api "api_duration_seconds" "Time of a write to a declared object",
    Apply "apply_duration_seconds" "Time to apply and prune a commit",
    Parser "parser_duration_seconds" "Time of each part of a sync",
    Remediate "remediate_duration_seconds" "Time to repair an object",
    Reconcile "reconcile_duration_seconds" "Time that the manager spent on a sync",
    GroupReconcile "rg_reconcile_duration_seconds" "Time to write an inventory's status",
});

/// The bounds that Config Sync's histograms have.
const BUCKETS: [f64; 15] = [0., 5., 10., 25., 50., 75., 100., 250., 500., 750., 1000., 2500., 5000., 7500., 10000.];

/// All of an engine's metrics. Clones share them.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Families>);

struct Families {
    registry: Registry,
    counters: Vec<Family<Labels, counter::Counter>>,
    gauges: Vec<Family<Labels, gauge::Gauge>>,
    timers: Vec<Family<Labels, histogram::Histogram>>,
}

impl Default for Families {
    fn default() -> Self {
        fn register<M>(registry: &mut Registry, catalog: &[(&str, &str)], new: fn() -> M) -> Vec<Family<Labels, M>>
        where
            Family<Labels, M>: prometheus_client::registry::Metric + Clone,
        {
            let family = |(name, help): &(&str, &str)| {
                let family = Family::new_with_constructor(new);
                registry.register(*name, *help, family.clone());
                family
            };
            catalog.iter().map(family).collect()
        }
        let mut registry = Registry::with_prefix("config_sync");
        let counters = register(&mut registry, Counter::ALL, Default::default);
        let gauges = register(&mut registry, Gauge::ALL, Default::default);
        let timers = register(&mut registry, Timer::ALL, || histogram::Histogram::new(BUCKETS));
        Self { registry, counters, gauges, timers }
    }
}

impl Metrics {
    /// The media type of [`Self::render`].
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// The name of every series that it can have.
    pub fn names() -> Vec<String> {
        let kinds =
            [(Counter::ALL, &["_total"][..]), (Gauge::ALL, &[""]), (Timer::ALL, &["_bucket", "_count", "_sum"])];
        let mut names = Vec::new();
        for (catalog, suffixes) in kinds {
            for (name, _) in catalog {
                names.extend(suffixes.iter().map(|suffix| format!("config_sync_{name}{suffix}")));
            }
        }
        names
    }

    /// The text that Prometheus scrapes.
    pub fn render(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0.registry).ok();
        as_prometheus_text(&text)
    }

    /// The lines that introduce the metric of that full name, in Prometheus' text format.
    ///
    /// Some of Config Sync's gauges have a suffix that is reserved for another type, so they are given none.
    pub fn heading(name: &str, kind: &str, help: &str) -> String {
        let is_misnamed = kind == "gauge" && ["_count", "_sum", "_total"].iter().any(|end| name.ends_with(end));
        let help = help.replace('\\', r"\\").replace('\n', r"\n");
        format!("# HELP {name} {help}\n# TYPE {name} {}\n", if is_misnamed { "untyped" } else { kind })
    }

    /// Records series that belong to no reconciler.
    pub(crate) fn recorder(&self) -> Recorder {
        Recorder { families: Arc::clone(&self.0), base: Labels::new(), used: Mutex::default() }
    }

    /// Records a reconciler's series. Each reconciler has a pod's name of its own, although it has no pod.
    pub(crate) fn recorder_for(&self, sync: &SyncId, generation: i64) -> Recorder {
        let mut recorder = self.recorder();
        recorder.base = vec![
            ("configsync_sync_kind", sync.kind.as_str().to_owned()),
            ("configsync_sync_name", sync.name.clone()),
            ("configsync_sync_namespace", sync.namespace.clone()),
            ("configsync_sync_generation", generation.to_string()),
            ("k8s_deployment_name", sync.reconciler()),
            ("k8s_pod_name", format!("{}-{:08x}", sync.reconciler(), fastrand::u32(..))),
        ];
        recorder
    }
}

/// The client library writes `OpenMetrics`. Config Sync's collector serves the older format, which more tools read.
fn as_prometheus_text(open_metrics: &str) -> String {
    let (mut text, mut help) = (String::new(), "");
    for line in open_metrics.lines() {
        match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["#", "HELP", _, words] => help = words,
            ["#", "TYPE", name, "counter"] => text += &Metrics::heading(&format!("{name}_total"), "counter", help),
            ["#", "TYPE", name, kind] => text += &Metrics::heading(name, kind, help),
            ["#", ..] => {}
            // A bound is a label, so `5.0` would be another series than the collector's `5`.
            _ if line.contains("_bucket{le=") => {
                text.extend([&line.replacen(".0\"", "\"", usize::from(!line.contains("+Inf"))), "\n"]);
            }
            _ => text.extend([line, "\n"]),
        }
    }
    text
}

/// Records series that share some labels, and withdraws them when it is dropped.
pub struct Recorder {
    families: Arc<Families>,
    base: Labels,
    used: Mutex<HashSet<Labels>>,
}

impl Recorder {
    pub fn count(&self, counter: Counter, labels: &[(&'static str, &str)]) {
        self.families.counters[counter as usize].get_or_create(&self.series(labels)).inc();
    }

    pub fn set(&self, gauge: Gauge, labels: &[(&'static str, &str)], value: impl TryInto<i64>) {
        let value = value.try_into().unwrap_or(i64::MAX);
        self.families.gauges[gauge as usize].get_or_create(&self.series(labels)).set(value);
    }

    pub fn time(&self, timer: Timer, labels: &[(&'static str, &str)], start: Instant) {
        let seconds = start.elapsed().as_secs_f64();
        self.families.timers[timer as usize].get_or_create(&self.series(labels)).observe(seconds);
    }

    fn series(&self, labels: &[(&'static str, &str)]) -> Labels {
        let mut series = self.base.clone();
        series.extend(labels.iter().map(|(name, value)| (*name, (*value).to_owned())));
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(series.clone());
        series
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let Families { counters, gauges, timers, .. } = &*self.families;
        for series in self.used.get_mut().unwrap_or_else(PoisonError::into_inner).iter() {
            for family in counters {
                family.remove(series);
            }
            for family in gauges {
                family.remove(series);
            }
            for family in timers {
                family.remove(series);
            }
        }
    }
}

/// The `status` label.
pub fn status(succeeded: bool) -> (&'static str, &'static str) {
    ("status", if succeeded { "success" } else { "error" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_has_the_collectors_types_and_bounds() {
        let metrics = Metrics::default();
        let recorder = metrics.recorder();
        recorder.count(Counter::ResourceFights, &[]);
        recorder.set(Gauge::Crds, &[], 1);
        recorder.time(Timer::Apply, &[("commit", "1.0")], Instant::now());
        let text = metrics.render();
        for line in [
            "# TYPE config_sync_resource_fights_total counter",
            "# TYPE config_sync_crd_count untyped",
            r#"config_sync_apply_duration_seconds_bucket{le="10000",commit="1.0"} 1"#,
            r#"config_sync_apply_duration_seconds_bucket{le="+Inf",commit="1.0"} 1"#,
        ] {
            assert!(text.lines().any(|it| it == line), "{line} is not in\n{text}");
        }
    }

    #[test]
    fn a_reconcilers_series_end_with_it() {
        let metrics = Metrics::default();
        let [old, new] = [1, 2].map(|generation| metrics.recorder_for(&SyncId::root("root-sync"), generation));
        old.count(Counter::ResourceConflicts, &[("commit", "abc")]);
        new.count(Counter::ResourceConflicts, &[("commit", "abc")]);
        drop(old);
        let text = metrics.render();
        let series: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(series.len(), 1, "{text}");
        assert!(series[0].starts_with("config_sync_resource_conflicts_total{"), "{text}");
        assert!(series[0].contains(r#"configsync_sync_generation="2""#) && series[0].ends_with(r#"commit="abc"} 1"#));
    }
}

//! Picks one reconciler's series out of all, and sums them.

use std::collections::BTreeMap;

use kubesync_api::sync::SyncId;

use super::text::{Samples, Series};

/// The series that a `metric` step is about.
pub struct Query<'a> {
    pub name: &'a str,
    pub labels: &'a BTreeMap<String, String>,
    pub sync: SyncId,
    pub generation: i64,
    /// The reconciler's pod, if it has one.
    pub pod: Option<String>,
    /// The head commit, if it is known.
    pub commit: Option<String>,
}

impl Query<'_> {
    /// Whether the current reconciler has exported anything. Until then, a missing series says nothing.
    pub fn is_answered_by(&self, samples: &Samples) -> bool {
        samples.keys().any(|series| series.label("configsync_sync_name").is_some() && self.is_in_scope(series))
    }

    /// Whether the export was made after the head commit had synced. Pods export only once a minute.
    pub fn has_seen_the_sync_end(&self, samples: &Samples) -> bool {
        let is_of_head = |series| self.is_in_scope(series) && agrees(series, "commit", self.commit.as_deref());
        samples.keys().any(|series| series.name == "config_sync_last_sync_timestamp" && is_of_head(series))
    }

    /// A label that none of the metric's series has, and so is probably misspelt.
    pub fn unknown_label(&self, samples: &Samples) -> Option<&str> {
        let named: Vec<_> = samples.keys().filter(|series| series.name == self.name).collect();
        let is_unknown = |name: &str| !named.is_empty() && named.iter().all(|series| series.label(name).is_none());
        self.labels.iter().find(|(name, value)| !value.is_empty() && is_unknown(name)).map(|(name, _)| name.as_str())
    }

    /// A missing series counts as zero.
    pub fn sum(&self, samples: &Samples) -> f64 {
        self.selected(samples).fold(0.0, |sum, (_, value)| sum + value)
    }

    /// A series that is new or has fallen has started from zero.
    pub fn growth(&self, before: &Samples, samples: &Samples) -> f64 {
        let start = |series, value| before.get(series).copied().filter(|start| *start <= value).unwrap_or(0.0);
        self.selected(samples).fold(0.0, |sum, (series, value)| sum + value - start(series, value))
    }

    /// The reconciler's series of this name, without the labels that they all have.
    pub fn describe(&self, samples: &Samples) -> Vec<String> {
        let named = samples.iter().filter(|(series, _)| series.name == self.name && self.is_in_scope(series));
        let line = |(series, value): (&Series, &f64)| {
            let mut series = series.clone();
            series.labels.retain(|name, _| !name.starts_with("configsync_sync_") && !name.starts_with("k8s_"));
            format!("{series} {value}")
        };
        named.map(line).collect()
    }

    fn selected<'s>(&self, samples: &'s Samples) -> impl Iterator<Item = (&'s Series, f64)> {
        let head = self.commit.as_deref().filter(|_| !self.labels.contains_key("commit"));
        let is_selected = move |series: &Series| {
            series.name == self.name
                && self.is_in_scope(series)
                && self.labels.iter().all(|(name, value)| series.label(name).unwrap_or_default() == value)
                && agrees(series, "commit", head)
        };
        samples.iter().filter(move |(series, _)| is_selected(series)).map(|(series, value)| (series, *value))
    }

    fn is_in_scope(&self, series: &Series) -> bool {
        let SyncId { kind, namespace, name } = &self.sync;
        let scope = [
            ("configsync_sync_kind", Some(kind.as_str())),
            ("configsync_sync_namespace", Some(namespace)),
            ("configsync_sync_name", Some(name)),
            ("configsync_sync_generation", Some(&self.generation.to_string())),
            // The resource-group controller names the reconciler, or the inventory.
            ("name", Some(&self.sync.reconciler())),
            ("resourcegroup", Some(&format!("{namespace}/{name}"))),
            ("k8s_pod_name", self.pod.as_deref().filter(|_| series.label("configsync_sync_name").is_some())),
        ];
        scope.into_iter().all(|(label, value)| agrees(series, label, value))
    }
}

/// Whether the series has that value for the label, where both are known.
fn agrees(series: &Series, label: &str, value: Option<&str>) -> bool {
    series.label(label).zip(value).is_none_or(|(found, wanted)| found == wanted)
}

#[cfg(test)]
#[expect(clippy::float_cmp, reason = "small whole numbers are exact")]
mod tests {
    use super::{super::text::parse, *};

    static NO_LABELS: BTreeMap<String, String> = BTreeMap::new();

    fn query() -> Query<'static> {
        let (sync, pod) = (SyncId::root("a"), Some("new".to_owned()));
        Query { name: "m", labels: &NO_LABELS, sync, generation: 2, pod, commit: Some("head".to_owned()) }
    }

    #[test]
    fn only_the_current_reconciler_at_the_head_commit_is_read() {
        let samples = parse(
            r#"m{configsync_sync_name="a",configsync_sync_generation="2",k8s_pod_name="new",commit="head"} 1
               m{configsync_sync_name="a",status="error"} 2
               m{configsync_sync_name="b"} 4
               m{configsync_sync_name="a",configsync_sync_kind="RepoSync"} 8
               m{configsync_sync_name="a",configsync_sync_generation="1"} 16
               m{configsync_sync_name="a",k8s_pod_name="old"} 32
               m{configsync_sync_name="a",commit="earlier"} 64
               m{resourcegroup="team/a"} 128
               m{name="root-reconciler-b"} 256"#,
        );
        assert_eq!(query().sum(&samples.unwrap()), 3.0);
        assert!(!query().is_answered_by(&parse(r#"m{configsync_sync_name="a",k8s_pod_name="old"} 1"#).unwrap()));
    }

    #[test]
    fn an_export_from_before_the_head_commit_synced_is_noticed() {
        let export = |commit| parse(&format!(r#"config_sync_last_sync_timestamp{{commit="{commit}"}} 1"#)).unwrap();
        assert!(query().has_seen_the_sync_end(&export("head")) && !query().has_seen_the_sync_end(&export("earlier")));
    }

    #[test]
    fn a_label_that_no_series_has_is_noticed() {
        let labels = [("componnt".to_owned(), "source".to_owned())].into();
        let samples = parse(r#"m{component="source"} 1"#).unwrap();
        assert_eq!(Query { labels: &labels, ..query() }.unknown_label(&samples), Some("componnt"));
    }

    #[test]
    fn growth_survives_a_reset() {
        let before = parse("m{i=\"grown\"} 5\nm{i=\"reset\"} 9\nm{i=\"gone\"} 7").unwrap();
        let after = parse("m{i=\"grown\"} 6\nm{i=\"reset\"} 2\nm{i=\"new\"} 4").unwrap();
        assert_eq!(query().growth(&before, &after), 7.0);
    }
}

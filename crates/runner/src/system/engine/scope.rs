//! Picks one reconciler's series out of all.

use kubesync_api::sync::SyncId;

use crate::samples::{Samples, Series};

/// One generation of one sync.
pub struct Scope {
    pub sync: SyncId,
    pub generation: i64,
    /// The reconciler's pod, if it has one.
    pub pod: Option<String>,
}

impl Scope {
    pub fn select(&self, mut samples: Samples) -> Samples {
        samples.retain(|series, _| self.includes(series));
        samples
    }

    fn includes(&self, series: &Series) -> bool {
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
        scope.into_iter().all(|(label, value)| series.agrees(label, value))
    }
}

/// The series of a sync's inventory, which outlast the sync.
pub fn of_inventory(mut samples: Samples, SyncId { namespace, name, .. }: &SyncId) -> Samples {
    samples.retain(|series, _| series.label("resourcegroup") == Some(&format!("{namespace}/{name}")));
    samples
}

/// Whether the reconciler has exported anything. Until then, a missing series says nothing.
pub fn has_reconciler(selected: &Samples) -> bool {
    selected.keys().any(|series| series.label("configsync_sync_name").is_some())
}

/// Whether the export was made after that commit had synced. Pods export only once a minute.
pub fn has_seen_the_sync_end(selected: &Samples, commit: Option<&str>) -> bool {
    selected.keys().any(|series| series.name == "config_sync_last_sync_timestamp" && series.agrees("commit", commit))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::parse;

    #[test]
    fn only_the_current_reconciler_is_read() {
        let scope = Scope { sync: SyncId::root("a"), generation: 2, pod: Some("new".to_owned()) };
        let samples = parse(
            r#"m{configsync_sync_name="a",configsync_sync_generation="2",k8s_pod_name="new",commit="head"} 1
               m{configsync_sync_name="a",status="error"} 2
               m{configsync_sync_name="b"} 4
               m{configsync_sync_name="a",configsync_sync_kind="RepoSync"} 8
               m{configsync_sync_name="a",configsync_sync_generation="1"} 16
               m{configsync_sync_name="a",k8s_pod_name="old"} 32
               m{resourcegroup="team/a"} 128
               m{name="root-reconciler-b"} 256"#,
        );
        assert_eq!(scope.select(samples.unwrap()).into_values().collect::<Vec<_>>(), [1.0, 2.0]);
        assert!(!has_reconciler(&scope.select(parse(r#"m{configsync_sync_name="a",k8s_pod_name="old"} 1"#).unwrap())));
    }

    #[test]
    fn an_export_from_before_the_head_commit_synced_is_noticed() {
        let export = parse(r#"config_sync_last_sync_timestamp{commit="head"} 1"#).unwrap();
        assert!(has_seen_the_sync_end(&export, Some("head")) && !has_seen_the_sync_end(&export, Some("later")));
    }
}

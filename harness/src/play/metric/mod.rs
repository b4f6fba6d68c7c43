//! The `metric` step.

mod query;
mod text;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};

use kubesync_api::{
    keys::SYSTEM_NAMESPACE,
    sync::{NamespaceStrategy, SyncId, SyncKind, SyncObject},
};
use kubesync_objects::{Object, ObjectRef};

use self::{query::Query, text::Samples};
use super::{Stop, logs::MONITORING_NAMESPACE, stage::Stage};
use crate::{
    scenario::{Amount, Metric},
    testbed::{Engine, EnginePlan},
};

/// What `increased_by` counts from.
#[derive(Default)]
pub struct Readings {
    first: Samples,
    /// What each step saw when it held, by its sync, name and labels.
    last: BTreeMap<(SyncId, String, BTreeMap<String, String>), Samples>,
}

impl Stage<'_> {
    pub async fn take_first_reading(&mut self) -> Result<(), Stop> {
        self.readings.first = self.poll(async || Ok(self.scrape().await)).await?;
        Ok(())
    }

    pub async fn metric(&mut self, wanted: &Metric) -> Result<(), Stop> {
        let labels = wanted.labels.iter().map(|(name, value)| Ok((name.clone(), self.repos.fill_text(value)?)));
        let labels = labels.collect::<Result<_, Stop>>()?;
        let key = (wanted.sync.0.clone(), wanted.name.clone(), wanted.labels.clone());
        let before = self.readings.last.get(&key).unwrap_or(&self.readings.first);
        let samples = self.poll(async || self.read_metric(wanted, &labels, before).await).await?;
        self.readings.last.insert(key, samples);
        Ok(())
    }

    /// The samples if they are as wanted, or else wanted against found.
    async fn read_metric(
        &self,
        wanted: &Metric,
        labels: &BTreeMap<String, String>,
        before: &Samples,
    ) -> Result<Result<Samples, String>, Stop> {
        let id = &wanted.sync.0;
        let Some(live) = self.cluster.get(&id.into()).await? else { return Ok(Err(format!("there is no {id}"))) };
        let sync: SyncObject = live.parse().map_err(Stop::failed)?;
        let pod = match self.testbed.plan.engine {
            EnginePlan::Builtin => None,
            _ => Some(self.reconciler_pod(id).await?.map(|it| it.name().to_owned()).unwrap_or_default()),
        };
        let fetched = Some(&*sync.status.source.commit).filter(|commit| !commit.is_empty());
        let commit = self.head(&sync).or(fetched);
        let query =
            Query { name: &wanted.name, labels, sync: sync.id(), generation: sync.metadata.generation, pod, commit };
        let samples = match self.scrape().await {
            Ok(samples) if query.is_answered_by(&samples) => samples,
            Ok(_) => return Ok(Err(format!("the current reconciler of {id} has exported no metrics"))),
            Err(words) => return Ok(Err(words)),
        };

        if let Some(label) = query.unknown_label(&samples) {
            return Ok(Err(format!("wanted the label `{label}`, found no series that has it")));
        }
        let (sum, growth) = (query.sum(&samples), query.growth(before, &samples));
        let bounds = [
            ("", wanted.equals, sum, f64::eq as fn(&f64, &f64) -> bool),
            ("at least ", wanted.at_least, sum, f64::ge),
            ("at most ", wanted.at_most, sum, f64::le),
            ("an increase of ", wanted.increased_by, growth, f64::ge),
        ];
        for (words, bound, found, holds) in bounds {
            let bound = match bound {
                None => continue,
                Some(Amount::Number(number)) => number,
                Some(Amount::Declared) => self.declared(&sync).await?.into(),
            };
            if !holds(&found, &bound) {
                let series = Some(query.describe(&samples).join("\n")).filter(|lines| !lines.is_empty());
                let series = series.map_or(": it has no such series".to_owned(), |lines| format!("\n{lines}"));
                return Ok(Err(format!("wanted {words}{bound}, found {found}{series}")));
            }
        }
        Ok(Ok(samples))
    }

    /// Counts what the sync's head commit declares, from the files and without the engine's help.
    async fn declared(&self, sync: &SyncObject) -> Result<u32, Stop> {
        let unknowable =
            |why| Stop::failed(format_args!("`declared` cannot be worked out, as {why}; write the number"));
        let source = sync.spec.git.as_ref().zip(self.head(sync).and_then(|head| self.repos.tree(head)));
        let (git, tree) = source.ok_or_else(|| unknowable("the sync follows none of the scenario's commits"))?;
        let dir = git.status().dir;
        let files = tree.iter().filter_map(|(path, objects)| {
            let path = Path::new(path.as_str());
            Some((if dir == "." { path } else { path.strip_prefix(&dir).ok()? }, objects))
        });
        if files.clone().any(|(path, _)| path.with_extension("").as_os_str().eq_ignore_ascii_case("kustomization")) {
            return Err(unknowable("Kustomize renders the source"));
        }
        let objects: Vec<_> = files.flat_map(|(_, objects)| objects).filter(|object| is_synced(object)).collect();
        let defined: HashSet<_> = objects.iter().filter_map(|object| object.defined_kind()).collect();
        let (mut count, mut namespaces) = (0, BTreeSet::new());
        for object in &objects {
            if !defined.contains(&(object.group(), object.kind())) {
                match self.cluster.kind(object.api_version(), object.kind()).await {
                    Err(error) if error.is_unknown_kind() => continue,
                    kind => drop(kind?),
                }
            }
            count += 1;
            namespaces.extend(object.namespace());
        }

        let strategy = sync.spec.overrides.as_ref().and_then(|overrides| overrides.namespace_strategy);
        let is_declared = |name: &str| objects.iter().any(|object| object.is("", "Namespace") && object.name() == name);
        namespaces.retain(|name| *name != SYSTEM_NAMESPACE && !is_declared(name));
        if sync.kind == SyncKind::RootSync && strategy != Some(NamespaceStrategy::Explicit) {
            for name in namespaces {
                let live = self.cluster.get(&ObjectRef::new("v1", "Namespace", None, name)).await?;
                count += u32::from(
                    live.is_none_or(|live| live.annotation("configsync.gke.io/manager") == Some(&sync.id().manager())),
                );
            }
        }
        Ok(count)
    }

    async fn scrape(&self) -> Result<Samples, String> {
        let text = async {
            match &self.testbed.engine {
                Engine::OnHost(engine) => {
                    let address =
                        engine.metrics_address().ok_or_else(|| anyhow::anyhow!("the engine is not listening"))?;
                    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
                    Ok(client.get(format!("http://{address}/metrics")).send().await?.error_for_status()?.text().await?)
                }
                Engine::InCluster { .. } => {
                    let uri =
                        format!("/api/v1/namespaces/{MONITORING_NAMESPACE}/services/otel-collector:8675/proxy/metrics");
                    anyhow::Ok(String::from_utf8(self.cluster.once().call(http::Method::GET, &uri, None).await?)?)
                }
            }
        };
        let text = text.await.map_err(|error| format!("cannot read the metrics: {error:#}"))?;
        text::parse(&text).map_err(|error| error.to_string())
    }
}

fn is_synced(object: &Object) -> bool {
    object.annotation("config.kubernetes.io/local-config").is_none_or(|local| local == "false")
        && object.annotation("configmanagement.gke.io/managed") != Some("disabled")
}

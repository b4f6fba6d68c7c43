//! The `metric` step.

mod declared;
mod query;
mod text;

use std::collections::BTreeMap;

use kubesync_api::{
    keys::{MONITORING_NAMESPACE, SYSTEM_NAMESPACE},
    sync::{SyncId, SyncObject, Verdict},
};
use kubesync_objects::ObjectRef;

use self::{query::Query, text::Samples};
use super::{Stop, stage::Stage};
use crate::{
    scenario::{Amount, Component, Metric},
    testbed::Engine,
};

/// What `increased_by` counts from.
#[derive(Default)]
pub struct Readings {
    first: Samples,
    /// What each step saw when it held, by its sync, name and labels.
    last: BTreeMap<(SyncId, String, BTreeMap<String, String>), Samples>,
}

struct Export<'q> {
    sync: SyncObject,
    query: Query<'q>,
    samples: Samples,
}

impl Stage<'_> {
    pub async fn take_first_reading(&mut self, id: &SyncId) -> Result<(), Stop> {
        let labels = BTreeMap::new();
        self.readings.first = self.poll(async || self.export(id, "", &labels).await).await?.samples;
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
        let Export { sync, query, samples } = match self.export(&wanted.sync.0, &wanted.name, labels).await? {
            Ok(export) => export,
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

    /// The metrics, once they have caught up with the sync's status; or else what they lack.
    async fn export<'q>(
        &self,
        id: &SyncId,
        name: &'q str,
        labels: &'q BTreeMap<String, String>,
    ) -> Result<Result<Export<'q>, String>, Stop> {
        let Some(live) = self.cluster.get(&id.into()).await? else { return Ok(Err(format!("there is no {id}"))) };
        let sync: SyncObject = live.parse().map_err(Stop::failed)?;
        // While a Deployment has no pod, all series are a replaced one's. The built-in engine has neither.
        let deployment = ObjectRef::new("apps/v1", "Deployment", Some(SYSTEM_NAMESPACE), &id.reconciler());
        let pod = match self.cluster.get(&deployment).await? {
            Some(_) => {
                Some(self.pod(Component::Reconciler, id).await?.map(|it| it.name().to_owned()).unwrap_or_default())
            }
            None => None,
        };
        let fetched = Some(&*sync.status.source.commit).filter(|commit| !commit.is_empty());
        let commit = self.head(&sync).or(fetched).map(str::to_owned);
        let is_synced = matches!(sync.verdict(commit.as_deref()), Verdict::Synced { .. });
        let query = Query { name, labels, sync: sync.id(), generation: sync.metadata.generation, pod, commit };
        Ok(self.scrape().await.and_then(|samples| {
            if !query.is_answered_by(&samples) {
                Err(format!("the current reconciler of {id} has exported no metrics"))
            } else if is_synced && !query.has_seen_the_sync_end(&samples) {
                Err(format!("the metrics of {id} are from before its last sync"))
            } else {
                Ok(Export { sync, query, samples })
            }
        }))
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

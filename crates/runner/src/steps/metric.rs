//! The `metric` step.

use std::{collections::BTreeMap, fmt};

use kubesync_api::sync::SyncId;
use kubesync_objects::did_you_mean;
use kubesync_scenario::{Amount, ENGINE, Form, Lint, Modifiers, SyncName, require};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    context::{Context, Outputs, Play},
    error::Result,
    samples::{Samples, Series},
    scene::Scene,
    subjects::Subjects,
    system::{Export, System, Wait},
    wait::{Attempt, poll},
};

const ENGINE_PREFIX: &str = "config_sync_";

/// Waits until the sum of the matching series is within all the bounds.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// The name in Prometheus.
    name: String,
    /// Labels that a series must have. For the engine, `commit` is the head commit unless it is among them.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    /// Whose metric. By default, that of the engine, or of the only controller.
    controller: Option<String>,
    /// For the engine: the sync whose current reconciler is read.
    #[serde(default)]
    sync: SyncName,
    /// The value.
    equals: Option<Amount>,
    /// The lowest value.
    at_least: Option<Amount>,
    /// The highest value.
    at_most: Option<Amount>,
    /// The least growth since the last step with this name, labels and sync, or else since the first step.
    increased_by: Option<Amount>,
}

/// What `increased_by` counts from.
#[derive(Clone, Default)]
struct Readings {
    /// By controller.
    first: BTreeMap<String, Samples>,
    /// What each step saw when it held.
    last: BTreeMap<(String, SyncId, String, BTreeMap<String, String>), Samples>,
}

impl Play for Metric {
    const FORM: Form = Form { outputs: &["value"], ..Form::WAIT };
    const WAIT: Wait = Wait::Metric;

    fn lint(&self, modifiers: &Modifiers, lint: &mut Lint<'_>) -> Result<(), String> {
        let bounds = [self.equals, self.at_least, self.at_most, self.increased_by];
        let asks = bounds.iter().any(Option::is_some) || !modifiers.save.is_empty() || modifiers.check.is_some();
        require(asks, "`metric` needs `equals`, `at_least`, `at_most` or `increased_by`")?;
        let is_vacuous = matches!(self.increased_by, Some(Amount::Number(growth)) if growth <= 0.0);
        require(!is_vacuous, "`increased_by` is a least growth, so it must be above zero")?;
        if lint.controller(self.controller.as_deref())? != ENGINE {
            return require(!bounds.contains(&Some(Amount::Declared)), "`declared` is for the engine's metrics");
        }
        // A missing series counts as zero, so a misspelt name could pass. Another release may have further metrics.
        let (known, name) = (kubesync_engine::Metrics::names(), &self.name);
        let short = name.strip_prefix(ENGINE_PREFIX).unwrap_or(name);
        let hint = did_you_mean(short, known.iter().filter_map(|known| known.strip_prefix(ENGINE_PREFIX)));
        let hint = hint.replacen('`', &format!("`{ENGINE_PREFIX}"), 1);
        require(known.contains(name) || hint.is_empty(), &format!("Config Sync has no metric `{name}`{hint}"))
    }

    async fn prepare(&self, scene: &mut Scene, subjects: &Subjects) -> Result<()> {
        let system = &*subjects.pick(self.controller.as_deref())?.system;
        let is_taken = scene.memory.get_or_insert_default::<Readings>().first.contains_key(system.name());
        if self.increased_by.is_some() && !is_taken {
            let export = async || system.export(scene, &SyncName::default().0).await;
            let first = poll(scene.cluster.deadline(), system.host().poll_interval(), export).await?.samples;
            scene.memory.get_or_insert_default::<Readings>().first.insert(system.name().to_owned(), first);
        }
        Ok(())
    }

    async fn play(self, context: &mut Context<'_>) -> Result<Outputs> {
        let system = &*context.subjects.pick(self.controller.as_deref())?.system;
        let key = (system.name().to_owned(), self.sync.0.clone(), self.name.clone(), self.labels.clone());
        let readings = context.scene.memory.get_or_insert_default::<Readings>();
        let before = readings.last.get(&key).or(readings.first.get(system.name())).cloned().unwrap_or_default();
        let read = async || self.read(context, system, &before).await;
        let export = poll(context.scene.cluster.deadline(), system.host().poll_interval(), read).await?;
        if let Some(doubt) = self.doubt(&export.samples, system.has_metric(&self.name)) {
            context.warn(format_args!("it was taken for zero, since {doubt}"));
        }
        let outputs = Outputs::value("value", self.sum(&export));
        context.scene.memory.get_or_insert_default::<Readings>().last.insert(key, export.samples);
        Ok(outputs)
    }
}

impl Metric {
    /// The export if it is as wanted, or else wanted against found.
    async fn read(&self, context: &Context<'_>, system: &dyn System, before: &Samples) -> Result<Attempt<Export>> {
        let export = match system.export(context.scene, &self.sync.0).await? {
            Ok(export) => export,
            Err(words) => return Ok(Err(words)),
        };
        if let Some(label) = self.unknown_label(&export.samples) {
            return Ok(Err(format!("wanted the label `{label}`, found no series that has it")));
        }
        let (sum, growth) = (self.sum(&export), self.growth(before, &export));
        let bounds = [
            ("", self.equals, sum, f64::eq as fn(&f64, &f64) -> bool),
            ("at least ", self.at_least, sum, f64::ge),
            ("at most ", self.at_most, sum, f64::le),
            ("an increase of ", self.increased_by, growth, f64::ge),
        ];
        for (words, bound, found, holds) in bounds {
            let bound = match bound {
                None => continue,
                Some(Amount::Number(number)) => number,
                Some(Amount::Declared) => system.declared(context.scene, &self.sync.0).await?.into(),
            };
            if !holds(&found, &bound) {
                return Ok(Err(format!("wanted {words}{bound}, found {found}{}", self.describe(&export.samples))));
            }
        }
        Ok(Outputs::value("value", sum).check(context).map(|()| export))
    }

    fn named<'s>(&self, samples: &'s Samples) -> impl Iterator<Item = (&'s Series, f64)> {
        samples.iter().filter(|(series, _)| series.name == self.name).map(|(series, value)| (series, *value))
    }

    fn selected<'s>(&self, export: &'s Export) -> impl Iterator<Item = (&'s Series, f64)> {
        let head = export.commit.as_deref().filter(|_| !self.labels.contains_key("commit"));
        self.labelled(&export.samples).filter(move |(series, _)| series.agrees("commit", head))
    }

    fn labelled<'s>(&self, samples: &'s Samples) -> impl Iterator<Item = (&'s Series, f64)> {
        let has_labels =
            |series: &Series| self.labels.iter().all(|(name, value)| series.label(name).unwrap_or_default() == value);
        self.named(samples).filter(move |(series, _)| has_labels(series))
    }

    /// A missing series counts as zero.
    fn sum(&self, export: &Export) -> f64 {
        self.selected(export).fold(0.0, |sum, (_, value)| sum + value)
    }

    /// A counter's series that is new or has fallen has started from zero.
    fn growth(&self, before: &Samples, export: &Export) -> f64 {
        if export.gauges.contains(&self.name) {
            return self.labelled(before).fold(self.sum(export), |growth, (_, start)| growth - start);
        }
        let start = |series, value| before.get(series).copied().filter(|start| *start <= value).unwrap_or(0.0);
        self.selected(export).fold(0.0, |sum, (series, value)| sum + value - start(series, value))
    }

    /// A label that none of the metric's series has, and so is probably misspelt.
    fn unknown_label(&self, samples: &Samples) -> Option<&str> {
        let named: Vec<_> = self.named(samples).collect();
        let is_unknown = |name: &str| !named.is_empty() && named.iter().all(|(series, _)| series.label(name).is_none());
        self.labels.iter().find(|(name, value)| !value.is_empty() && is_unknown(name)).map(|(name, _)| name.as_str())
    }

    /// Why a step that has held might hold whatever happened.
    fn doubt(&self, samples: &Samples, is_known: bool) -> Option<String> {
        if !is_known && self.named(samples).next().is_none() {
            let hint = did_you_mean(&self.name, samples.keys().map(|series| series.name.as_str()));
            return Some(format!("no series of that name is exported{hint}"));
        }
        let values = |label| samples.keys().filter_map(move |series| series.label(label));
        let (label, value) =
            self.labels.iter().find(|(label, value)| !value.is_empty() && values(label).all(|it| it != *value))?;
        Some(format!("no series has {label}={value:?}{}", did_you_mean(value, values(label))))
    }

    /// The series of this name, without the labels that an engine gives to all.
    fn describe(&self, samples: &Samples) -> String {
        let line = |(series, value): (&Series, f64)| {
            let mut series = series.clone();
            series.labels.retain(|name, _| !name.starts_with("configsync_sync_") && !name.starts_with("k8s_"));
            format!("\n{series} {value}")
        };
        let lines: String = self.named(samples).map(line).collect();
        if lines.is_empty() { ": it has no such series".to_owned() } else { lines }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "metric {}", self.name)
    }
}

#[cfg(test)]
#[expect(clippy::float_cmp, reason = "small whole numbers are exact")]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::samples::parse;

    fn metric(labels: &Value) -> Metric {
        serde_json::from_value(json!({ "name": "m", "labels": labels })).unwrap()
    }

    fn export(text: &str) -> Export {
        Export { samples: parse(text).unwrap(), gauges: [].into(), commit: Some("head".to_owned()) }
    }

    #[test]
    fn a_series_with_a_commit_is_read_at_the_head() {
        assert_eq!(
            metric(&json!({})).sum(&export("m{commit=\"head\"} 1\nm{status=\"error\"} 2\nm{commit=\"old\"} 4")),
            3.0
        );
    }

    #[test]
    fn a_label_or_a_value_that_no_series_has_is_noticed() {
        let samples = export(r#"m{component="source"} 1"#).samples;
        assert_eq!(metric(&json!({ "componnt": "source" })).unknown_label(&samples), Some("componnt"));
        assert!(
            metric(&json!({ "component": "sorce" })).doubt(&samples, true).unwrap().ends_with("did you mean `source`?")
        );
        assert_eq!(metric(&json!({ "component": "source" })).doubt(&samples, true), None);
    }

    #[test]
    fn a_gauge_that_falls_has_not_grown() {
        let after = Export { gauges: ["m".to_owned()].into(), ..export("m{commit=\"old\"} 0\nm{commit=\"head\"} 4") };
        assert_eq!(metric(&json!({})).growth(&parse("m{commit=\"old\"} 5").unwrap(), &after), -1.0);
    }

    #[test]
    fn growth_survives_a_reset() {
        let before = parse("m{i=\"grown\"} 5\nm{i=\"reset\"} 9\nm{i=\"gone\"} 7").unwrap();
        let after = export("m{i=\"grown\"} 6\nm{i=\"reset\"} 2\nm{i=\"new\"} 4");
        assert_eq!(metric(&json!({})).growth(&before, &after), 7.0);
    }
}

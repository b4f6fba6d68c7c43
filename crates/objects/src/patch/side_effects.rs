//! Notes the fields that the server drops because of a patch, so that they come back with its release. A Service that
//! becomes a `ClusterIP` loses its node ports and its traffic policy in that way.

use serde_json::Value;

use super::{Error, declare::Want, edit::Edit};
use crate::{Apply, Cluster, Object, Path, Step, owners::FieldSet};

impl Edit<'_> {
    /// Compares what was sent with the answer to its dry run. More dry runs tell which claim is the cause.
    pub(super) async fn note_side_effects(
        &mut self,
        cluster: &Cluster,
        sent: &Object,
        stored: &Object,
    ) -> Result<(), Error> {
        let mut dropped = missing(&Path::default(), sent.json(), stored.json(), &self.owners.all_fields());
        dropped.retain(|path| {
            path.get(self.live.json()).is_some()
                && !["metadata", "status"].iter().any(|name| path.starts_with_fields(&[name]))
                && !self.all_claims().any(|claim| claim.path.starts_with(path) || path.starts_with(&claim.path))
        });
        let claimed: Vec<_> = self.own.declared().map(|claim| claim.path.clone()).collect();
        for cause in claimed {
            let before = cause.get(self.live.json());
            if dropped.is_empty() || before == cause.get(sent.json()) {
                continue;
            }
            let mut trial = sent.clone();
            match before {
                Some(value) => cause.set(trial.json_mut(), value.clone()),
                None => drop(cause.remove(trial.json_mut())),
            }
            let without = match cluster.swap(self.live, &trial, Apply::by(self.manager).dry()).await {
                Err(error) if super::dry_run::is_refusal(&error) => continue,
                answer => answer?,
            };
            for path in dropped.extract_if(.., |path| path.get(without.json()).is_some()) {
                self.claim(&path, &Want::Absent, Some(cause.clone()));
            }
        }
        Ok(())
    }
}

/// The fields beneath `path` that were sent and not stored. List items are named as their owners name them.
fn missing(path: &Path, sent: &Value, stored: &Value, owned: &FieldSet) -> Vec<Path> {
    let steps: Vec<_> = match sent {
        Value::Object(fields) => fields.keys().map(|name| Step::field(name)).collect(),
        Value::Array(_) => owned.at(path).into_iter().flat_map(FieldSet::steps).cloned().collect(),
        _ => Vec::new(),
    };
    let beneath = |step: Step| match (step.get(sent), step.get(stored), &step) {
        (Some(sent), Some(stored), _) => missing(&path.join(step), sent, stored, owned),
        (Some(_), None, Step::Field(_)) => vec![path.join(step)],
        _ => Vec::new(),
    };
    steps.into_iter().flat_map(beneath).collect()
}

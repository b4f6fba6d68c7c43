//! Asks the server what it will make of an edit. The record must know that before it is written.

use serde_json::Value;

use super::{
    Error, Fate,
    edit::{Edit, is_hollow, is_kept},
    record::Leaving,
};
use crate::{Apply, Cluster, Object, Path};

impl Edit<'_> {
    /// Learns the server's spelling and defaults. Returns the fields that it stores otherwise than declared.
    pub(super) async fn dry_run(&mut self, cluster: &Cluster) -> Result<Vec<Path>, Error> {
        let sent = self.object(&self.records(false));
        let stored = match cluster.swap(self.live, &sent, Apply::by(self.manager).dry()).await {
            Err(source) if is_refusal(&source) && !self.own.leaving.is_empty() => {
                return Err(Error::ReleaseRefused { source: source.into(), releases: self.releases.clone() });
            }
            answer => answer?,
        };
        for (index, leaving) in self.own.leaving.clone().iter().enumerate().filter(|(_, it)| it.expected.is_some()) {
            let path = &leaving.claim.path;
            if !leaving.happened(self.manager, &stored) && !self.has_defaults(cluster, leaving, &sent, &stored).await? {
                return Err(Error::NotReleased { object: stored.reference().into(), path: path.clone() });
            }
            self.own.leaving[index].expected = Some(leaving.claim.digest(stored.json()));
            let release = self.releases.iter_mut().find(|it| it.path == *path && it.fate == Fate::Deleted);
            if let Some((release, default)) = release.zip(path.get(stored.json()).filter(|it| !is_hollow(it))) {
                release.fate = Fate::Defaulted(stored.show(path, default));
            }
        }
        self.check_items(&stored)?;
        self.note_side_effects(cluster, &sent, &stored).await?;
        self.learn(&stored)
    }

    /// Whether a released field differs from what was sent only because defaults were filled in.
    async fn has_defaults(
        &self,
        cluster: &Cluster,
        leaving: &Leaving,
        sent: &Object,
        stored: &Object,
    ) -> Result<bool, Error> {
        let path = &leaving.claim.path;
        let Some(answer) = path.get(stored.json()) else { return Ok(false) };
        if let Some(restored) = path.get(sent.json()) {
            return Ok(restored.is_object() && is_kept(path, restored, answer));
        }
        // The patch's own value came back. It is a default if it gives way to another, and else it is forced.
        let Some(other) = another(answer).filter(|_| !path.is_item()) else { return Ok(true) };
        let mut trial = sent.clone();
        path.set(trial.json_mut(), other);
        match cluster.swap(self.live, &trial, Apply::by(self.manager).dry()).await {
            Ok(stored) => Ok(path.get(stored.json()) != Some(answer)),
            // Validation comes last, so it has seen the other value.
            Err(error) if is_refusal(&error) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }
}

pub(super) fn is_refusal(error: &crate::Error) -> bool {
    matches!(error.code(), Some(400 | 403 | 422))
}

/// A value of the same shape that differs in one scalar.
fn another(value: &Value) -> Option<Value> {
    let mut other = value.clone();
    match &mut other {
        Value::Null => return None,
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => *number = number.as_i64().unwrap_or_default().wrapping_add(1).into(),
        Value::String(text) => text.push('0'),
        Value::Array(items) => items.iter_mut().find_map(|it| another(it).map(|other| *it = other))?,
        Value::Object(fields) => fields.values_mut().find_map(|it| another(it).map(|other| *it = other))?,
    }
    Some(other)
}

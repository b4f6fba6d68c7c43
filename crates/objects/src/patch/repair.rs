//! Takes back what a person added along with an edit of a patched field, where the server refuses the repair for it.
//!
//! Only the server knows which fields exclude each other, so dry runs find the fewest that must go.

use super::{
    Error,
    declare::Want,
    edit::Edit,
    record::{Claim, Wanted},
};
use crate::{Cluster, Path, Step, owners::Entry};

/// Something of a person's that may be in the way of a patched field.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Obstacle {
    /// The patched list item is still there, under another key.
    Rekeyed { item: Path, now: Path },
    /// A field has been set beside one of the patch's, as `valueFrom` in place of `value`.
    Added { field: Path, displaced_by: Path },
}

impl Edit<'_> {
    /// The edit that declares `wants` with the obstacles cleared, and what its dry run returned; none if that is no help.
    pub(super) async fn repair(
        &self,
        cluster: &Cluster,
        wants: &[(Path, Want)],
    ) -> Result<Option<(Self, Vec<Path>)>, Error> {
        let mut needed = self.obstacles(wants);
        let Some(mut repair) = self.try_without(cluster, wants, &needed).await? else { return Ok(None) };
        for spared in needed.clone() {
            let fewer: Vec<_> = needed.iter().filter(|it| **it != spared).cloned().collect();
            if let Some(smaller) = self.try_without(cluster, wants, &fewer).await? {
                (repair, needed) = (smaller, fewer);
            }
        }
        Ok(Some(repair))
    }

    async fn try_without(
        &self,
        cluster: &Cluster,
        wants: &[(Path, Want)],
        obstacles: &[Obstacle],
    ) -> Result<Option<(Self, Vec<Path>)>, Error> {
        if obstacles.is_empty() {
            return Ok(None);
        }
        let mut edit = self.clone();
        for obstacle in obstacles {
            edit.clear(obstacle);
        }
        edit.declare(wants)?;
        match edit.dry_run(cluster).await {
            Ok(altered) => Ok(Some((edit, altered))),
            Err(error) if error.is_invalid_object() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn clear(&mut self, obstacle: &Obstacle) {
        match obstacle {
            Obstacle::Rekeyed { item, now } => {
                if let (Some(Step::Key(key)), Some(serde_json::Value::Object(fields))) =
                    (item.0.last(), now.get_mut(&mut self.value))
                {
                    fields.extend(key.clone());
                }
            }
            Obstacle::Added { field, displaced_by } => self.claim(field, &Want::Absent, Some(displaced_by.clone())),
        }
    }

    fn obstacles(&self, wants: &[(Path, Want)]) -> Vec<Obstacle> {
        let is_drifted = |claim: &&Claim| {
            claim.wanted != Wanted::Absent
                && !claim.holds(&self.value)
                && wants.iter().any(|(path, _)| *path == claim.path)
        };
        let mut found: Vec<(Path, Obstacle)> = Vec::new();
        for claim in self.own.claims.iter().filter(is_drifted) {
            // The person's edit is where the way to the field breaks off.
            let edited = claim.path.ancestors().filter(|it| it.get(&self.value).is_none()).last();
            let edited = edited.unwrap_or_else(|| claim.path.clone());
            for other in self.siblings(&edited).into_iter().filter(|it| self.is_a_persons(it, wants)) {
                let obstacle = match edited.0.last() {
                    Some(Step::Field(_)) => Obstacle::Added { field: other.clone(), displaced_by: claim.path.clone() },
                    _ if self.holds_in(claim, &edited, &other) => {
                        Obstacle::Rekeyed { item: edited.clone(), now: other.clone() }
                    }
                    _ => continue,
                };
                if found.iter().all(|(known, _)| *known != other) {
                    found.push((other, obstacle));
                }
            }
        }
        found.into_iter().map(|(_, obstacle)| obstacle).collect()
    }

    /// The other fields of its map, or the other items of its list.
    fn siblings(&self, path: &Path) -> Vec<Path> {
        let fields = path.parent().get(&self.value).and_then(|parent| parent.as_object());
        let steps = fields.map_or_else(|| self.order(path), |fields| fields.keys().map(|it| Step::field(it)).collect());
        steps.into_iter().map(|step| path.parent().join(step)).filter(|sibling| sibling != path).collect()
    }

    /// Whether only people have set it, and no patch declares anything there.
    fn is_a_persons(&self, path: &Path, wants: &[(Path, Want)]) -> bool {
        let mut declared = wants.iter().map(|(path, _)| path).chain(self.all_claims().map(|claim| &claim.path));
        self.owners.at(path).next().is_some()
            && self.owners.at(path).all(Entry::is_a_person)
            && !declared.any(|it| it.starts_with(path) || path.starts_with(it))
    }

    /// Whether `other` has the value that the claim wants in `item`.
    fn holds_in(&self, claim: &Claim, item: &Path, other: &Path) -> bool {
        let path = Path([&other.0[..], &claim.path.0[item.0.len()..]].concat());
        claim.wanted != Wanted::Present && Claim { path, ..claim.clone() }.holds(&self.value)
    }
}

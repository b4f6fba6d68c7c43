//! One apply, or the dry run of one, with what server-side apply needs around it for a dropped field to really go.

use std::{borrow::Cow, time::Duration};

use super::{
    Declared, MANAGER, Memory, Rivals, is_immutable,
    obstacles::{Obstacles, gives_way},
};
use crate::{
    Apply, Cluster, Deadline, Error, Object, Path,
    deadline::Backoff,
    owners::{Entry, FieldSet, Operation, Owners},
};

/// How long a Service's ports may stay allocated once it is gone. The plan of a create can run just after a destroy.
const PORT_LAG: Duration = Duration::from_secs(1);

/// What the server says of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It can be made in place, as far as can be told.
    InPlace,
    /// Only immutability stands in its way, and the object would be valid as a new one.
    Replacement(String),
}

/// Whether an object's name is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// No object has it.
    Free,
    /// One has.
    Taken,
}

impl Declared {
    /// Applies the object. `before` is what was declared last time.
    ///
    /// The error is a stale one unless the cluster still has `live` as it was read, or no such object.
    pub async fn write(
        &self,
        cluster: &Cluster,
        live: Option<&Object>,
        before: Option<&Object>,
        memory: &Memory,
    ) -> Result<Object, Error> {
        let Some(live) = live else {
            return self.apply(cluster, &only_over(self.object.clone(), None), memory, Apply::by(MANAGER)).await;
        };
        let object = self.over(live);
        let obstacles = Obstacles { declared: self, before, live, memory };
        let live = &*clear(cluster, &obstacles, obstacles.foreseen()).await?;
        let refusal =
            match self.apply(cluster, &only_over(object.clone(), Some(live)), memory, Apply::by(MANAGER)).await {
                Err(refusal) if refusal.code() == Some(422) => refusal,
                outcome => return outcome,
            };
        let obstacles = Obstacles { live, ..obstacles };
        let mut in_the_way = obstacles.stale_defaults(&refusal);
        let additions = obstacles.additions_in_the_way(&refusal);
        // Only if the declaration is sound by itself can the fault be with what people added.
        if !additions.is_empty() && self.check_anew(cluster).await.is_ok() {
            in_the_way.extend(additions);
        }
        if in_the_way.is_empty() {
            return Err(refusal);
        }
        let live = clear(cluster, &obstacles, in_the_way).await?;
        self.apply(cluster, &only_over(object, Some(&live)), memory, Apply::by(MANAGER)).await
    }

    /// Asks the server about a change, and stores nothing.
    pub async fn check(
        &self,
        cluster: &Cluster,
        live: &Object,
        before: Option<&Object>,
        memory: &Memory,
    ) -> Result<Change, Error> {
        cluster.kind_to_write(self.object.api_version(), self.object.kind()).await?;
        let obstacles = Obstacles { declared: self, before, live, memory };
        if let Some(field) = obstacles.indelible() {
            self.check_anew(cluster).await?;
            return Ok(Change::Replacement(format!("{field} cannot be removed in place")));
        }
        let mut object = self.over(live);
        object.json_mut()["metadata"]["uid"] = live.uid().into();
        let refusal = match self.apply(cluster, &object, memory, Apply::by(MANAGER).dry()).await {
            // It has just been deleted. Without its uid, that would have been judged as a create.
            Err(error) if error.is_stale() => return Ok(Change::InPlace),
            Err(refusal) if refusal.code() == Some(422) => refusal,
            outcome => return outcome.map(|_| Change::InPlace),
        };
        // The real write first clears these away, which a dry run cannot do.
        let in_the_way = [
            obstacles.foreseen(),
            obstacles.emptied(&Owners::of(live)),
            obstacles.stale_defaults(&refusal),
            obstacles.additions_in_the_way(&refusal),
        ];
        if !is_about_immutability(&refusal) && in_the_way.iter().all(Vec::is_empty) {
            return Err(refusal);
        }
        // A typo in an immutable field also answers "immutable". This tells it from a change that is meant.
        self.check_anew(cluster).await?;
        Ok(if is_about_immutability(&refusal) { Change::Replacement(reasons(&refusal)) } else { Change::InPlace })
    }

    /// Asks the server whether the object would be valid as a new one.
    pub async fn check_new(&self, cluster: &Cluster) -> Result<Name, Error> {
        let (lag, mut backoff) = (Deadline::after(PORT_LAG), Backoff::default());
        loop {
            match self.create_dry(cluster).await {
                Err(error) if error.is_in_use() && !lag.is_over() => cluster.pause(&mut backoff, error).await?,
                checked => return checked,
            }
        }
    }

    async fn create_dry(&self, cluster: &Cluster) -> Result<Name, Error> {
        cluster.kind_to_write(self.object.api_version(), self.object.kind()).await?;
        match cluster.create(&self.object, Apply::by(MANAGER).dry()).await {
            // The server looks for the name only after validation and admission.
            Err(error) if error.status().is_some_and(kube::core::Status::is_already_exists) => Ok(Name::Taken),
            // It looks for the namespace before them, and the apply may be about to make that.
            Err(missing) if missing.code() == Some(404) && self.object.namespace().is_some() => {
                self.check_elsewhere(cluster, missing).await.map(|()| Name::Free)
            }
            outcome => outcome.map(|_| Name::Free),
        }
    }

    /// Asks the same about an object that takes the place of another, whose ports and quota will be free by then.
    pub async fn check_anew(&self, cluster: &Cluster) -> Result<(), Error> {
        match self.create_dry(cluster).await {
            Err(error) if !error.is_in_use() && !error.is_over_quota() => Err(error),
            _ => Ok(()),
        }
    }

    /// Validation is the same in every namespace. Admission is not, so what it says of another one does not count.
    async fn check_elsewhere(&self, cluster: &Cluster, missing: Error) -> Result<(), Error> {
        let mut object = self.object.clone();
        object.set_namespace(Some("default"));
        match cluster.muted().create(&object, Apply::by(MANAGER).dry()).await {
            Ok(_) => Ok(()),
            Err(error) if error.status().is_some_and(kube::core::Status::is_already_exists) => Ok(()),
            Err(error) if error.code() == Some(422) && !error.is_denial() => {
                Err(Error { action: missing.action, ..error })
            }
            Err(_) => Err(missing),
        }
    }

    async fn apply(
        &self,
        cluster: &Cluster,
        object: &Object,
        memory: &Memory,
        how: Apply<'_>,
    ) -> Result<Object, Error> {
        if self.rivals != Rivals::OnlyPeople {
            return cluster.apply(object, how.forced()).await;
        }
        match cluster.apply(object, how).await {
            Err(error) if !error.rivals().is_empty() && error.rivals().iter().all(|(it, _)| gives_way(it, memory)) => {
                cluster.apply(object, how.forced()).await
            }
            outcome => outcome,
        }
    }
}

/// Makes an apply fail as stale unless it finds `live` unchanged, or no object if there is none.
pub(crate) fn only_over(mut object: Object, live: Option<&Object>) -> Object {
    let metadata = &mut object.json_mut()["metadata"];
    // A create ignores the resource version, and no object has the first one. The uid keeps an update from creating.
    metadata["resourceVersion"] = live.map_or("1", Object::resource_version).into();
    if let Some(live) = live {
        metadata["uid"] = live.uid().into();
    }
    object
}

/// Makes fields ours alone, so that the next apply without them deletes them. Returns the object as it is then.
async fn clear<'a>(cluster: &Cluster, obstacles: &Obstacles<'a>, paths: Vec<Path>) -> Result<Cow<'a, Object>, Error> {
    let label = Path::fields(&["metadata", "labels", kubesync_meta::keys::APPLYSET_PART_OF]);
    let takes_label = paths.contains(&label);
    let (live, taken) = (obstacles.live, FieldSet::from_iter(paths));
    let (mut owners, has_taken) = (Owners::of(live), !taken.is_empty());
    if has_taken {
        for entry in &mut owners.0 {
            entry.fields = entry.fields.paths().into_iter().filter(|path| !taken.contains(path)).collect();
        }
        owners.grant(Entry::new(MANAGER, Operation::Apply, live.api_version(), taken));
    }
    let emptied = obstacles.emptied(&owners);
    if !has_taken && emptied.is_empty() {
        return Ok(Cow::Borrowed(live));
    }
    let mut next = live.clone();
    owners.write_to(&mut next);
    // With a copied label that we own, the object would look like a member of that bundle, which might prune it.
    if takes_label {
        label.remove(next.json_mut());
    }
    for path in emptied {
        path.set(next.json_mut(), path.get(obstacles.declared.object.json()).cloned().unwrap_or_default());
    }
    cluster.swap(live, &next, Apply::by(MANAGER)).await.map(Cow::Owned)
}

fn is_about_immutability(refusal: &Error) -> bool {
    refusal.causes().next().is_some() && refusal.causes().all(|cause| is_immutable(&cause.message))
}

/// The server's messages can hold a diff of the whole spec.
fn reasons(refusal: &Error) -> String {
    let fields: std::collections::BTreeSet<_> = refusal.causes().map(|cause| cause.field.as_str()).collect();
    format!("{} cannot be changed in place", Vec::from_iter(fields).join(", "))
}

//! One apply, with what server-side apply needs around it for a dropped field to really go.

use super::{Declared, MANAGER, Memory, Rivals};
use crate::{
    Apply, Cluster, Error, Object, Path,
    deadline::Backoff,
    owners::{Entry, FieldSet, Operation, Owners},
};

/// The ways in which Kubernetes' validation and common CEL rules say "immutable".
const IMMUTABLE: [&str; 8] = [
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change",
    "cannot be changed",
    "can not be changed",
    "updates to",
    "pod updates may not",
];

/// What the server says of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It can be made in place, as far as can be told.
    InPlace,
    /// Only immutability stands in its way, and the object would be valid as a new one.
    Replacement(String),
}

impl Declared {
    /// Applies the object. `before` is what was declared last time.
    pub async fn write(
        &self,
        cluster: &Cluster,
        live: Option<&Object>,
        before: Option<&Object>,
        memory: &Memory,
    ) -> Result<Object, Error> {
        let Some(live) = live else { return self.apply(cluster, &self.object, memory, Apply::by(MANAGER)).await };
        let object = self.over(live);
        take(cluster, live, |owners| self.dropped(owners, before, memory)).await?;
        let refusal = match self.apply(cluster, &object, memory, Apply::by(MANAGER)).await {
            Err(refusal) if !stale_defaults(&refusal, &object, live).is_empty() => refusal,
            outcome => return outcome,
        };
        let Some(live) = cluster.get(&live.reference()).await? else { return Err(refusal) };
        take(cluster, &live, |_| stale_defaults(&refusal, &object, &live)).await?;
        self.apply(cluster, &object, memory, Apply::by(MANAGER)).await
    }

    /// Asks the server about a change, and stores nothing.
    pub async fn check(
        &self,
        cluster: &Cluster,
        live: &Object,
        before: Option<&Object>,
        memory: &Memory,
    ) -> Result<Change, Error> {
        let object = self.over(live);
        let refusal = match self.apply(cluster, &object, memory, Apply::by(MANAGER).dry()).await {
            Err(refusal) if refusal.code() == Some(422) => refusal,
            outcome => return outcome.map(|_| Change::InPlace),
        };
        // The real write first takes such fields from their owners, which a dry run cannot do.
        let inconclusive = !stale_defaults(&refusal, &object, live).is_empty()
            || !self.dropped(&Owners::of(live), before, memory).is_empty();
        if !is_about_immutability(&refusal) && !inconclusive {
            return Err(refusal);
        }
        // A typo in an immutable field also answers "immutable". This tells it from a change that is meant.
        self.check_new(cluster).await?;
        Ok(if is_about_immutability(&refusal) { Change::Replacement(reasons(&refusal)) } else { Change::InPlace })
    }

    /// Asks the server whether the object would be valid as a new one.
    pub async fn check_new(&self, cluster: &Cluster) -> Result<(), Error> {
        match cluster.create(&self.object, Apply::by(MANAGER).dry()).await {
            // The server looks for the name only after validation and admission.
            Err(error) if error.status().is_some_and(kube::core::Status::is_already_exists) => Ok(()),
            outcome => outcome.map(drop),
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

    /// The fields that have left the declaration, and that an apply would leave with another owner.
    fn dropped(&self, owners: &Owners, before: Option<&Object>, memory: &Memory) -> Vec<Path> {
        let is_dropped = |path: &Path| {
            before.is_some_and(|before| path.get(before.json()).is_some()) && path.get(self.object.json()).is_none()
        };
        let mut dropped: Vec<_> =
            memory.hidden.iter().filter(|path| path.get(self.object.json()).is_none()).cloned().collect();
        dropped.retain(|path| owners.at(path).any(|entry| entry.manager != MANAGER));
        for entry in owners.0.iter().filter(|entry| entry.manager != MANAGER && entry.subresource != "status") {
            // A predecessor also owns the defaults within what it wrote, and they must go with the rest.
            let wholly = self.rivals == Rivals::Dispossessed || memory.predecessors.contains(&entry.manager);
            let within =
                |path: &Path| !path.starts_with_fields(&["metadata"]) && path.ancestors().any(|it| is_dropped(&it));
            if wholly || gives_way(&entry.manager, memory) {
                dropped.extend(
                    entry.fields.paths().into_iter().filter(|path| is_dropped(path) || (wholly && within(path))),
                );
            }
        }
        dropped.retain(|path| !self.ignored.iter().any(|ignored| path.starts_with(ignored)));
        dropped
    }
}

fn gives_way(manager: &str, memory: &Memory) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-") || memory.predecessors.contains(manager)
}

/// Makes fields ours alone, so that the next apply without them deletes them.
async fn take(cluster: &Cluster, live: &Object, paths: impl Fn(&Owners) -> Vec<Path>) -> Result<(), Error> {
    let (mut live, mut backoff) = (live.clone(), Backoff::default());
    loop {
        let mut owners = Owners::of(&live);
        let taken: FieldSet = paths(&owners).into_iter().collect();
        if taken.is_empty() {
            return Ok(());
        }
        for entry in &mut owners.0 {
            entry.fields = entry.fields.paths().into_iter().filter(|path| !taken.contains(path)).collect();
        }
        owners.grant(Entry::new(MANAGER, Operation::Apply, live.api_version(), taken));
        let mut next = live.clone();
        owners.write_to(&mut next);
        match cluster.swap(&live, &next, Apply::by(MANAGER)).await {
            Err(error) if error.is_stale() => cluster.pause(&mut backoff, error).await?,
            outcome => return outcome.map(drop),
        }
        let Some(fresh) = cluster.get(&live.reference()).await? else { return Ok(()) };
        live = fresh;
    }
}

/// Defaults that nobody owns and that the change forbids, such as `rollingUpdate` once the strategy is `Recreate`.
fn stale_defaults(refusal: &Error, object: &Object, live: &Object) -> Vec<Path> {
    let forbidden =
        refusal.causes().filter(|cause| cause.reason == "FieldValueForbidden" && !is_immutable(&cause.message));
    let paths = forbidden.filter_map(|cause| cause.field.parse::<Path>().ok());
    let owners = Owners::of(live);
    let is_default = |path: &Path| owners.at(path).all(|entry| entry.operation == Operation::Update);
    let stale =
        paths.filter(|path| path.get(object.json()).is_none() && path.get(live.json()).is_some() && is_default(path));
    let all = owners.all_fields().paths();
    stale
        .flat_map(|path| {
            all.iter().filter(|it| it.starts_with(&path)).cloned().chain([path.clone()]).collect::<Vec<_>>()
        })
        .collect()
}

fn is_immutable(message: &str) -> bool {
    IMMUTABLE.iter().any(|words| message.contains(words))
}

fn is_about_immutability(refusal: &Error) -> bool {
    refusal.causes().next().is_some() && refusal.causes().all(|cause| is_immutable(&cause.message))
}

/// The server's messages can hold a diff of the whole spec.
fn reasons(refusal: &Error) -> String {
    let fields: std::collections::BTreeSet<_> = refusal.causes().map(|cause| cause.field.as_str()).collect();
    format!("{} cannot be changed in place", Vec::from_iter(fields).join(", "))
}

//! Applies and prunes many objects in dependency order.

use std::{collections::HashSet, time::Duration};

use crate::{
    Cluster, Error, Object, Precondition, concurrently,
    order::{Order, dependents},
    readiness::Rules,
};

/// If an established CRD's kind is not served after this long, someone has deleted the CRD meanwhile.
const DISCOVERY_LAG: Duration = Duration::from_mins(1);

/// What became of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<T, E> {
    /// The write succeeded, and so did any wait after it.
    Done(T),
    /// One of them failed.
    Failed(E),
    /// It was not tried, because the object at this position failed or was skipped.
    Skipped(usize),
}

impl<T, E> Outcome<T, E> {
    /// Whether it succeeded.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done(_))
    }
}

/// Writes the objects stage by stage, and returns an outcome for each, by position.
///
/// `write` applies the object at a position, and returns what was stored. An object that others need is then waited
/// for until it is ready, and the kind of a CRD among the objects until it is served. A failure holds back only the
/// objects that need the failed one. `keep` reduces each stored object to what the caller needs of it.
pub async fn apply_all<T, E, Write>(
    cluster: &Cluster,
    objects: &[Object],
    order: &Order,
    write: impl Fn(usize) -> Write + Sync,
    keep: impl Fn(usize, Object) -> T + Sync,
) -> Vec<Outcome<T, E>>
where
    Write: Future<Output = Result<Object, E>> + Send,
    E: From<Error>,
{
    let needed: HashSet<_> = order.needs.iter().flatten().copied().collect();
    let step = |position: usize| {
        let (object, needed, write, keep) = (&objects[position], &needed, &write, &keep);
        async move {
            if order.needs[position].iter().any(|need| serves(&objects[*need], object)) {
                let briefly = cluster.within(cluster.deadline().at_most(DISCOVERY_LAG));
                briefly.await_kind(object.api_version(), object.kind()).await?;
            }
            let stored = write(position).await?;
            if needed.contains(&position) {
                cluster.await_ready(&stored, Rules::Strict).await?;
            }
            Ok(keep(position, stored))
        }
    };
    in_stages(order.stages.iter().collect(), &order.needs, step).await
}

/// Deletes objects as they were read from the cluster, dependents first, and returns an outcome for each.
///
/// `delete` returns whether the object may still be there; [`delete`] is the plain way. What others are needed by
/// is always waited for, and with `wait_for_all` the rest is too.
pub async fn prune_all<E, Delete>(
    cluster: &Cluster,
    objects: &[Object],
    wait_for_all: bool,
    delete: impl Fn(usize) -> Delete + Sync,
) -> Vec<Outcome<(), E>>
where
    Delete: Future<Output = Result<bool, E>> + Send,
    E: From<Error>,
{
    // Someone may have edited the annotations on the cluster; that must not keep the objects there for ever.
    let order = Order::of(objects).unwrap_or_else(|_| Order {
        stages: vec![(0..objects.len()).collect()],
        needs: vec![Vec::new(); objects.len()],
        external: Vec::new(),
    });
    let dependents = dependents(&order.needs);
    let step = |position: usize| {
        let (must_wait, delete) = (wait_for_all || !order.needs[position].is_empty(), &delete);
        async move {
            if delete(position).await? && must_wait {
                cluster.await_gone(&objects[position]).await?;
            }
            Ok(())
        }
    };
    in_stages(order.stages.iter().rev().collect(), &dependents, step).await
}

/// Deletes an object that was read from the cluster, and no later one of the same name.
pub async fn delete(cluster: &Cluster, object: &Object) -> Result<bool, Error> {
    cluster.delete(&object.reference(), Precondition::SameObject(object)).await
}

/// Whether `crd` makes the server serve the object's kind in the object's version.
pub fn serves(crd: &Object, object: &Object) -> bool {
    let mut versions = crd.json()["spec"]["versions"].as_array().into_iter().flatten();
    crd.defined_kind() == Some((object.group(), object.kind()))
        && versions.any(|it| it["served"] == true && it["name"].as_str() == object.api_version().rsplit('/').next())
}

/// Takes `step` for each position, stage by stage, unless one of its `blockers` is not done.
/// A position that is in no stage never is.
pub async fn in_stages<T, E, Step>(
    stages: Vec<&Vec<usize>>,
    blockers: &[Vec<usize>],
    step: impl Fn(usize) -> Step,
) -> Vec<Outcome<T, E>>
where
    Step: Future<Output = Result<T, E>>,
{
    let mut outcomes: Vec<_> = (0..blockers.len()).map(Outcome::Skipped).collect();
    for stage in stages {
        let mut runnable = Vec::new();
        for &position in stage {
            match blockers[position].iter().find(|blocker| !outcomes[**blocker].is_done()) {
                Some(blocker) => outcomes[position] = Outcome::Skipped(*blocker),
                None => runnable.push(position),
            }
        }
        // A step's future takes kilobytes, so it is made only when its turn comes.
        let steps = runnable.iter().map(|position| async { Box::pin(step(*position)).await });
        let results = concurrently(steps.collect()).await;
        for (position, result) in runnable.into_iter().zip(results) {
            outcomes[position] = result.map_or_else(Outcome::Failed, Outcome::Done);
        }
    }
    outcomes
}

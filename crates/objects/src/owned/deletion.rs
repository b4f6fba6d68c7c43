//! Whether an object that a resource no longer wants may be deleted. [`verdict`] decides, and [`start`] obeys it.

use std::fmt;

use kubesync_meta::keys::APPLYSET_PART_OF;
use serde_json::json;

pub use super::keep::Reason;
use super::{Claim, Holder, MANAGER, Mark, NONCE, RELEASED, UNFINISHED, is_precious, was_applied};
use crate::{Apply, Cluster, Error, Object, ObjectId, Precondition, deadline::Backoff};

/// What may become of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It may be deleted.
    Delete,
    /// It loses our mark, and stays.
    Keep(Reason),
    /// It is not ours, and is not touched.
    NotOurs,
}

/// Decides about an object as it is in the cluster. Nothing that a resource owns is deleted without this.
pub fn verdict(claim: &Claim, live: &Object) -> Verdict {
    let keep = claim.keep.clone().or_else(|| Reason::of(live));
    if claim.holds(live) {
        return keep.map_or(Verdict::Delete, Verdict::Keep);
    }
    // A label is weaker proof than a uid, and too weak for an object that holds data.
    if claim.is_restored(live) && keep.is_none() && !is_precious(live) { Verdict::Delete } else { Verdict::NotOurs }
}

/// What [`start`] can take in place of an object whose verdict is to delete it, so that it need not be read again.
///
/// It has the mark, the uid and the resource version, so the server refuses the deletion if anything has changed since.
/// That is not relied on for an object that holds data, nor on a server that keeps no `managedFields`.
pub fn stand_in(doomed: &Object) -> Option<Object> {
    let mut stand_in = Object::new(&doomed.reference());
    stand_in.set_annotation(NONCE, doomed.annotation(NONCE)?);
    for field in ["uid", "resourceVersion"] {
        stand_in.json_mut()["metadata"][field] = doomed.json()["metadata"][field].clone();
    }
    (was_applied(doomed) && !is_precious(doomed) && !doomed.is_secret()).then_some(stand_in)
}

/// An object that a destroy or a prune leaves in the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Left {
    /// It was ours.
    Kept(ObjectId, Reason),
    /// Another resource had it, and let go of it.
    Released(ObjectId),
    /// It is someone else's now.
    Foreign(ObjectId, Holder),
}

impl Left {
    /// What a verdict leaves, if anything.
    pub fn by(verdict: Verdict, live: &Object) -> Option<Self> {
        match verdict {
            Verdict::Delete => None,
            Verdict::Keep(reason) => Some(Self::Kept(live.id(), reason)),
            Verdict::NotOurs if Mark::of(live) == Some(Mark::Released) => Some(Self::Released(live.id())),
            Verdict::NotOurs => Some(Self::Foreign(live.id(), Holder::of(live))),
        }
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kept(object, reason) => write!(f, "{object}: {reason}"),
            Self::Released(object) => write!(f, "{object}: a resource has let go of it"),
            Self::Foreign(object, holder) => write!(f, "{object}: it belongs to {holder} now"),
        }
    }
}

/// How far a removal has come.
#[derive(Clone, Debug)]
pub enum Removal {
    /// The object is gone.
    Gone,
    /// Its deletion has begun.
    Terminating(Object),
    /// It stays.
    Left(Left),
}

impl Removal {
    /// Waits until the object is gone, unless it stays.
    pub async fn finish(self, cluster: &Cluster) -> Result<Option<Left>, Error> {
        match self {
            Self::Gone => Ok(None),
            Self::Terminating(object) => cluster.await_gone(&object).await.map(|()| None),
            Self::Left(left) => Ok(Some(left)),
        }
    }
}

/// Carries out the verdict. If the object has changed since it was read, it is read and judged again.
pub async fn start(cluster: &Cluster, claim: &Claim, live: &Object) -> Result<Removal, Error> {
    let (mut live, mut backoff) = (live.clone(), Backoff::default());
    loop {
        let outcome = match Left::by(verdict(claim, &live), &live) {
            None if live.is_terminating() => return Ok(Removal::Terminating(live)),
            None => match cluster.delete(&live.reference(), Precondition::Unchanged(&live)).await {
                Ok(true) => return Ok(Removal::Terminating(live)),
                Ok(false) if cluster.served(live.api_version(), live.kind()).await?.is_some() => {
                    Ok(Some(Removal::Gone))
                }
                // Only its version has gone, perhaps.
                deleted => deleted.map(|_| None),
            },
            Some(kept @ Left::Kept(..)) => let_go(cluster, claim, &live).await.map(|()| Some(Removal::Left(kept))),
            Some(other) => return Ok(Removal::Left(other)),
        };
        match outcome {
            Ok(Some(removal)) => return Ok(removal),
            Ok(None) => {}
            Err(error) if error.is_stale() || error.is_not_found() => cluster.pause(&mut backoff, error).await?,
            Err(error) => return Err(error),
        }
        let Some(fresh) = cluster.find(&live.reference()).await? else { return Ok(Removal::Gone) };
        live = fresh;
    }
}

/// Changes nothing but the marks. An apply without the other fields would delete them.
async fn let_go(cluster: &Cluster, claim: &Claim, live: &Object) -> Result<(), Error> {
    if Mark::of(live).is_none() && matches!(claim.history, crate::owned::History::Imported) {
        return Ok(());
    }
    let patch = json!({ "metadata": {
        "resourceVersion": live.resource_version(),
        "annotations": { NONCE: null, RELEASED: "true" },
        "labels": { APPLYSET_PART_OF: null, UNFINISHED: null },
    } });
    cluster.merge(&live.reference(), "", &patch, Apply::by(MANAGER)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use crate::owned::keep::KEEP;
    use rstest::rstest;

    use super::*;
    use crate::owned::{
        History,
        claim::tests::{claim, live},
    };

    #[rstest]
    #[case("1", "nonce=us", None, Verdict::Delete)]
    #[case("1", "nonce=us helm.sh/resource-policy=delete", None, Verdict::Delete)]
    #[case("1", "nonce=us helm.sh/resource-policy=Keep", None, Verdict::Keep(Reason::Annotation(KEEP[0].0)))]
    #[case("1", "client.lifecycle.config.k8s.io/deletion=detach", None, Verdict::Keep(Reason::Annotation(KEEP[1].0)))]
    #[case("1", "nonce=us", Some(Reason::Inherited), Verdict::Keep(Reason::Inherited))]
    #[case("1", "nonce=them", Some(Reason::Setting), Verdict::NotOurs)]
    #[case("1", "released", None, Verdict::NotOurs)]
    #[case("2", "", None, Verdict::NotOurs)]
    fn only_what_is_ours_and_not_kept_is_deleted(
        #[case] uid: &str,
        #[case] marks: &str,
        #[case] keep: Option<Reason>,
        #[case] expected: Verdict,
    ) {
        let claim = Claim { keep, ..claim("nonce=us", History::Applied, Some("1")) };
        assert_eq!(verdict(&claim, &live(uid, marks)), expected);
    }
}

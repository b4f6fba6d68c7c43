//! Watches the kinds that inventories list. All inventories share one watch of a kind.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use futures::StreamExt as _;
use kubesync_objects::{Change, Cluster, Object, Selector};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::judge::Sighting;

/// Discovery cannot be watched, so a kind that is not served is looked up this often.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(1);

/// A group and a kind.
pub type KindName = (String, String);
/// A kind's objects by namespace and name, once they have been listed.
pub type Seen = Option<HashMap<(String, String), Sighting>>;

/// The watches that someone still holds.
pub struct Sightings {
    cluster: Cluster,
    kinds: Mutex<HashMap<KindName, Weak<KindWatch>>>,
}

pub struct KindWatch {
    pub seen: watch::Receiver<Seen>,
    _task: AbortOnDropHandle<()>,
}

impl Sightings {
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), kinds: Mutex::default() }
    }

    pub fn of(&self, kind: &KindName) -> Arc<KindWatch> {
        let mut kinds = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        kinds.get(kind).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (sender, seen) = watch::channel(None);
            let task =
                AbortOnDropHandle::new(tokio::spawn(follow(self.cluster.once().folding(), kind.clone(), sender)));
            let new = Arc::new(KindWatch { seen, _task: task });
            kinds.insert(kind.clone(), Arc::downgrade(&new));
            new
        })
    }
}

async fn follow(cluster: Cluster, (group, name): KindName, seen: watch::Sender<Seen>) {
    let key = |live: &Object| (live.namespace().unwrap_or_default().to_owned(), live.name().to_owned());
    let update = |key, new: Option<Sighting>| {
        seen.send_if_modified(|seen| {
            let all = seen.get_or_insert_default();
            new != match new.clone() {
                Some(new) => all.insert(key, new),
                None => all.remove(&key),
            }
        })
    };
    loop {
        if let Ok(Some(kind)) = cluster.served_in_group(&group, &name).await {
            let mut changes = pin!(cluster.watch(&kind, &Selector::default()));
            while let Some(change) = changes.next().await {
                match change {
                    Change::Listed(all) => {
                        seen.send_replace(Some(all.iter().map(|live| (key(live), Sighting::of(live))).collect()));
                    }
                    Change::Applied(live) => drop(update(key(&live), Some(Sighting::of(&live)))),
                    Change::Deleted(last) => drop(update(key(&last), None)),
                    Change::Broken(error) if error.is_not_found() => break,
                    Change::Broken(_) => {}
                }
            }
            cluster.forget_kinds(&kind.api_version).await;
        }
        seen.send_if_modified(|seen| seen.replace(HashMap::new()).is_none_or(|old| !old.is_empty()));
        tokio::time::sleep(DISCOVERY_PERIOD).await;
    }
}

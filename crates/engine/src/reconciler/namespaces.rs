//! Follows the cluster's Namespaces for as long as a source has a dynamic selector.

use std::{collections::HashMap, pin::pin, sync::Arc};

use futures::StreamExt as _;
use kubesync_api::{
    keys::{DYNAMIC_SELECTORS, FIELD_MANAGER},
    sync::SyncObject,
};
use kubesync_objects::{Apply, Change, Cluster, Error, ObjectRef, Selector};
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

/// See the [module](self).
pub struct Namespaces {
    manager: Cluster,
    sync: ObjectRef,
    /// What the sync's annotation says.
    is_announced: bool,
    changed: Arc<Notify>,
    watch: Option<AbortOnDropHandle<()>>,
}

impl Namespaces {
    pub fn new(manager: &Cluster, sync: &SyncObject) -> Self {
        Self {
            manager: manager.once(),
            sync: (&sync.id()).into(),
            is_announced: sync.metadata.annotations.get(DYNAMIC_SELECTORS).is_some_and(|value| value == "true"),
            changed: Arc::default(),
            watch: None,
        }
    }

    /// Starts or ends the watch, and says so on the sync.
    pub async fn follow(&mut self, account: &Cluster, is_dynamic: bool) -> Result<(), Error> {
        if is_dynamic != self.is_announced {
            let patch = json!({ "metadata": { "annotations": { DYNAMIC_SELECTORS: is_dynamic.to_string() } } });
            self.manager.merge(&self.sync, "", &patch, Apply::by(FIELD_MANAGER)).await?;
            self.is_announced = is_dynamic;
        }
        if !is_dynamic {
            self.watch = None;
        } else if self.watch.is_none() {
            let changes = account.watch(&account.kind("v1", "Namespace").await?, &Selector::default());
            self.watch = Some(AbortOnDropHandle::new(tokio::spawn(notify(changes, Arc::clone(&self.changed)))));
        }
        Ok(())
    }

    /// Returns once a selector may match other Namespaces than it did.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}

async fn notify(changes: impl futures::Stream<Item = Change>, signal: Arc<Notify>) {
    let (mut changes, mut known) = (pin!(changes), HashMap::new());
    while let Some(change) = changes.next().await {
        let is_news = match change {
            Change::Applied(live) => {
                let state = (live.json()["metadata"]["labels"].clone(), live.is_terminating());
                known.insert(live.name().to_owned(), state.clone()) != Some(state)
            }
            Change::Listed(_) | Change::Deleted(_) => {
                known.clear();
                true
            }
            Change::Broken(_) => false,
        };
        if is_news {
            signal.notify_one();
        }
    }
}

//! Names who has an object, for messages.

use std::fmt;

use kubesync_meta::keys::APPLYSET_ID;

use super::{Mark, was_applied};
use crate::{Cluster, Object, Selector, owners::Owners};

/// Who has an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// A resource that owns one object, or the bundle whose inventory it is. A provider never learns its address.
    Resource,
    /// A bundle, with its name if that is known.
    Bundle(Option<String>),
    /// The Helm release of this name.
    Helm(String),
    /// The Config Sync reconciler of this name.
    ConfigSync(String),
    /// Nobody says so. These field managers have written it.
    Managers(Vec<String>),
}

impl Holder {
    /// What the object itself tells.
    pub fn of(live: &Object) -> Self {
        let [reconciler, release] =
            ["configsync.gke.io/manager", "meta.helm.sh/release-name"].map(|key| live.annotation(key));
        match (Mark::of(live), reconciler, release) {
            (Some(Mark::Resource(_)), ..) => Self::Resource,
            (_, Some(reconciler), _) => Self::ConfigSync(reconciler.to_owned()),
            // Copies of a member have the label too, and so have the members of other tools' ApplySets.
            (Some(Mark::Bundle(_)), ..) if was_applied(live) => Self::Bundle(None),
            (_, _, Some(release)) => Self::Helm(release.to_owned()),
            _ => {
                let entries = Owners::of(live).0.into_iter().filter(|entry| entry.subresource.is_empty());
                let managers: std::collections::BTreeSet<_> = entries.map(|entry| entry.manager).collect();
                Self::Managers(managers.into_iter().collect())
            }
        }
    }

    /// The same, with a bundle's name if its inventory may be listed.
    pub async fn find(cluster: &Cluster, live: &Object) -> Self {
        match (Self::of(live), Mark::of(live)) {
            (Self::Bundle(_), Some(Mark::Bundle(id))) => Self::Bundle(bundle_name(&cluster.once(), live, &id).await),
            (holder, _) => holder,
        }
    }

    /// Whether it is one of kubesync's resources, as far as the object tells.
    pub fn may_be_kubesync(&self) -> bool {
        matches!(self, Self::Resource | Self::Bundle(_))
    }
}

/// The name only improves a message about another failure, so its own failures do not matter.
async fn bundle_name(cluster: &Cluster, member: &Object, id: &str) -> Option<String> {
    let kind = cluster.kind("v1", "ConfigMap").await.ok()?;
    for namespace in [None, member.namespace().map(str::to_owned)] {
        let selector = Selector { namespace, labels: Some(format!("{APPLYSET_ID}={id}")), ..Selector::default() };
        if let Ok(inventories) = cluster.list_metadata(&kind, &selector).await {
            return inventories.iter().find_map(|it| Some(it.name().strip_prefix("kubesync-")?.to_owned()));
        }
    }
    None
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource => write!(f, "another resource of kubesync"),
            Self::Bundle(Some(name)) => write!(f, "the bundle {name:?}"),
            Self::Bundle(None) => write!(f, "a bundle"),
            Self::Helm(release) => write!(f, "the Helm release {release:?}"),
            Self::ConfigSync(reconciler) => write!(f, "Config Sync ({reconciler})"),
            Self::Managers(managers) if managers.is_empty() => write!(f, "someone else"),
            Self::Managers(managers) => write!(f, "someone else ({})", managers.join(", ")),
        }
    }
}

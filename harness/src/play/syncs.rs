//! The steps that wait for a sync's verdict.

use std::collections::BTreeSet;

use kubesync_api::{
    resource_group::{self, ResourceGroupSpec},
    sync::{self, SyncId, SyncKind, SyncObject, Verdict},
};
use kubesync_objects::{Error, Object, ObjectRef, Selector, concurrently};

use super::{Stop, stage::Stage};
use crate::scenario::{Stalled, SyncError};

impl Stage<'_> {
    pub async fn synced(&self, id: &SyncId) -> Result<(), Stop> {
        self.await_verdict(id, "it to be synced", |verdict| matches!(verdict, Verdict::Synced { .. })).await
    }

    pub async fn sync_error(&self, wanted: &SyncError) -> Result<(), Stop> {
        let text = self.repos.fill_text(wanted.message.as_deref().unwrap_or_default())?;
        let fits = |(stage, error): &(sync::Stage, sync::SyncError)| {
            wanted.stage.is_none_or(|wanted| wanted == *stage)
                && wanted.code.is_none_or(|code| error.code == code.to_string())
                && error.error_message.contains(&text)
        };
        let words = [
            Some(wanted.code.map_or("an error".to_owned(), |code| format!("KNV{code}"))),
            wanted.stage.map(|stage| format!(" in the {stage} stage")),
            wanted.message.as_ref().map(|message| format!(" saying {message:?}")),
        ];
        let accept = |verdict: &Verdict| matches!(verdict, Verdict::Failed(errors) if errors.iter().any(fits));
        self.await_verdict(&wanted.sync.0, &words.into_iter().flatten().collect::<String>(), accept).await
    }

    pub async fn stalled(&self, wanted: &Stalled) -> Result<(), Stop> {
        let text = self.repos.fill_text(wanted.message.as_deref().unwrap_or_default())?;
        let words = [
            Some("a stall".to_owned()),
            wanted.reason.as_ref().map(|reason| format!(" for {reason}")),
            wanted.message.as_ref().map(|message| format!(" saying {message:?}")),
        ];
        let accept = |verdict: &Verdict| {
            matches!(verdict, Verdict::Stalled { reason, message }
                if wanted.reason.as_ref().is_none_or(|wanted| wanted == reason) && message.contains(&text))
        };
        self.await_verdict(&wanted.sync.0, &words.into_iter().flatten().collect::<String>(), accept).await
    }

    /// The commit that the sync should be at, if its source is one of the scenario's repositories.
    pub fn head(&self, sync: &SyncObject) -> Option<&str> {
        self.repos.head(sync.spec.git.as_ref()?)
    }

    /// The syncs that the scenario made, directly or through a repository or Terraform.
    pub async fn own_syncs(&self) -> Result<Vec<(Object, SyncObject)>, Error> {
        let mut own = Vec::new();
        for kind in SyncKind::ALL {
            let kind = self.cluster.kind(sync::API_VERSION, kind.as_str()).await?;
            for live in self.cluster.list(&kind, &Selector::default()).await? {
                let Ok(sync) = live.parse::<SyncObject>() else { continue };
                if self.claims.covers(&live) || sync.spec.git.as_ref().is_some_and(|git| self.repos.serve(git)) {
                    own.push((live, sync));
                }
            }
        }
        Ok(own)
    }

    /// The live objects in the sync's inventory.
    pub async fn inventory(&self, id: &SyncId) -> Result<Vec<Object>, Error> {
        let target = ObjectRef::new(resource_group::API_VERSION, resource_group::KIND, Some(&id.namespace), &id.name);
        let group = self.cluster.get(&target).await?;
        let spec = group.and_then(|group| serde_json::from_value(group.json()["spec"].clone()).ok());
        let ResourceGroupSpec { resources } = spec.unwrap_or_default();
        let kinds: BTreeSet<_> = resources.iter().map(|member| (&member.group, &member.kind)).collect();
        let mut targets = Vec::new();
        for (group, kind) in kinds {
            let version = match self.cluster.kind_in_group(group, kind).await {
                Err(error) if error.is_unknown_kind() => continue,
                served => served?.api_version,
            };
            let members = resources.iter().filter(|member| (&member.group, &member.kind) == (group, kind));
            targets.extend(members.map(|member| ObjectRef::new(&version, kind, Some(&member.namespace), &member.name)));
        }
        self.read_all(targets.iter().collect()).await
    }

    /// Those of the objects that exist.
    pub async fn read_all(&self, targets: Vec<&ObjectRef>) -> Result<Vec<Object>, Error> {
        let found = concurrently(targets.into_iter().map(|target| self.cluster.get(target)).collect()).await;
        found.into_iter().filter_map(Result::transpose).collect()
    }

    pub async fn await_verdict(
        &self,
        id: &SyncId,
        wanted: &str,
        accept: impl Fn(&Verdict) -> bool + Sync,
    ) -> Result<(), Stop> {
        let repos = &self.repos;
        let check = |live: Option<&Object>| {
            let live = live.ok_or_else(|| format!("wanted {wanted}, found no such sync"))?;
            let sync: SyncObject = live.parse().map_err(|error| format!("the sync cannot be read: {error}"))?;
            let verdict = sync.verdict(sync.spec.git.as_ref().and_then(|git| repos.head(git)));
            if accept(&verdict) { Ok(()) } else { Err(format!("wanted {wanted}, found: {verdict}")) }
        };
        Ok(self.cluster.wait(&id.into(), check).await?)
    }
}

//! Takes all that a scenario made off the cluster.

use std::{collections::BTreeMap, time::Duration};

use kubesync_api::keys::{DELETION_POLICY, MANAGER};
use kubesync_objects::{
    Apply, Deadline, Error, Object, ObjectId, Selector,
    apply::{Outcome, delete, prune_all},
    concurrently,
};
use serde_json::json;

use super::{Stop, stage::Stage};

const WRITE: Apply<'_> = Apply::by("kubesync");

impl Stage<'_> {
    /// Goes on after a part has failed, so that as little as possible is left, and gives the first failure.
    ///
    /// From a cluster that `is_spent`, only Terraform's resources are removed, since some may be outside it.
    pub async fn clean_up(&mut self, limit: Duration, is_spent: bool) -> Result<(), Stop> {
        self.cluster = self.testbed.cluster.within(Deadline::after(limit));
        self.open_gates();
        let destroyed = self.terraform_destroy().await;
        if is_spent {
            return destroyed;
        }
        self.cluster = self.testbed.cluster.within(Deadline::after(limit));
        let removed = self.remove_own_objects().await.map_err(Stop::failed);
        // The next scenario may define the same kinds otherwise.
        for target in &self.claims.made {
            let ObjectId { group, kind, .. } = target.id();
            if self.claims.defined_kinds.contains(&(group, kind)) {
                self.cluster.forget_kinds(&target.api_version).await;
            }
        }
        destroyed.and(removed)
    }

    /// The live objects that the scenario made by hand or through its syncs, the syncs among them.
    pub async fn own_objects(&self) -> Result<Vec<Object>, Error> {
        let mut own = self.read_all(self.claims.made.iter().collect()).await?;
        for (live, sync) in self.own_syncs().await? {
            // Kustomize's output and a RepoSync's namespace are not known when the files are committed.
            own.extend(self.inventory(&sync.id()).await?.into_iter().filter(|member| self.claims.is_recent(member)));
            own.push(live);
        }
        Ok(own.into_iter().map(|object| (object.id(), object)).collect::<BTreeMap<_, _>>().into_values().collect())
    }

    async fn remove_own_objects(&self) -> Result<(), Error> {
        let mut own = self.own_objects().await?;
        self.remove_syncs().await?;
        // The engine may have created more before its syncs were gone.
        let unseen = self.claims.made.iter().filter(|target| !own.iter().any(|object| object.reference() == **target));
        let mut late = self.read_all(unseen.collect()).await?;
        late.retain(|object| !own.iter().any(|seen| seen.uid() == object.uid()));
        own.extend(late);

        let is_ours_to_hurry = |object: &mut Object| self.testbed.plan.is_disposable() && object.is("", "Namespace");
        let namespaces: Vec<_> = own.extract_if(.., is_ours_to_hurry).collect();
        self.remove(&own).await?;
        self.remove_namespaces(&namespaces).await
    }

    /// A sync that another declares would be put back, so it goes after that one. Their objects stay for now.
    async fn remove_syncs(&self) -> Result<(), Error> {
        loop {
            let syncs = self.own_syncs().await?;
            let is_declared = |live: &Object| {
                let manager = live.annotation(MANAGER);
                syncs.iter().any(|(_, other)| manager == Some(&other.id().manager()))
            };
            let Some((live, _)) = syncs.iter().min_by_key(|(live, _)| is_declared(live)) else { return Ok(()) };
            let orphan = json!({ "metadata": { "annotations": { DELETION_POLICY: "Orphan" } } });
            match self.cluster.merge(&live.reference(), "", &orphan, WRITE).await {
                Err(error) if error.is_not_found() => continue,
                patched => drop(patched?),
            }
            delete(&self.cluster, live).await?;
            self.cluster.await_gone(live).await?;
        }
    }

    /// On a cluster of our own, no finalizer is waited for but a CRD's.
    async fn remove(&self, objects: &[Object]) -> Result<(), Error> {
        let remove = |position: usize| async move {
            let object = &objects[position];
            let lingers = delete(&self.cluster, object).await?;
            if lingers && self.testbed.plan.is_disposable() && object.defined_kind().is_none() {
                let patch = json!({ "metadata": { "finalizers": null } });
                self.cluster.merge(&object.reference(), "", &patch, WRITE).await.ok();
            }
            Ok(lingers)
        };
        let failed = |outcome| if let Outcome::Failed(error) = outcome { Some(error) } else { None };
        prune_all(&self.cluster, objects, true, remove).await.into_iter().find_map(failed).map_or(Ok(()), Err)
    }

    /// Does the namespace controller's work, as that waits five seconds before it begins.
    async fn remove_namespaces(&self, namespaces: &[Object]) -> Result<(), Error> {
        for namespace in namespaces {
            delete(&self.cluster, namespace).await?;
        }
        let discover = async || {
            let mut kinds = self.cluster.all_kinds().await?;
            kinds.retain(|kind| kind.namespaced && kind.verbs.iter().any(|verb| verb == "delete"));
            Ok(kinds)
        };
        let kinds = self.testbed.fixtures.namespaced_kinds.get_or_try_init(discover).await?;
        let everywhere = Selector::default();
        let mut contents = Vec::new();
        for listed in
            concurrently(kinds.iter().map(|kind| self.cluster.list_metadata(kind, &everywhere)).collect()).await
        {
            contents.extend(
                listed?.into_iter().filter(|it| namespaces.iter().any(|own| it.namespace() == Some(own.name()))),
            );
        }
        self.remove(&contents).await?;
        for namespace in namespaces {
            let (uri, name) = (format!("/api/v1/namespaces/{}/finalize", namespace.name()), namespace.name());
            let emptied = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
            match self.cluster.call(http::Method::PUT, &uri, Some(&emptied)).await {
                Err(error) if !error.is_not_found() => return Err(error),
                _ => self.cluster.await_gone(namespace).await?,
            }
        }
        Ok(())
    }
}

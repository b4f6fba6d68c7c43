//! What a bundle had before a change, and the refresh that compares it with the cluster.

use kubesync_objects::{
    Cluster, Object,
    bundle::{self, Error, Memory, Predecessor, Rendering},
    owned::Declared,
};
use kubesync_plugin::{Attr, Result};

use super::{Bundle, index};
use crate::{Call, common::Private, explain::Explain};

/// How the former objects are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// There are none, since this is a create.
    #[default]
    Nothing,
    /// They are in the state's `manifests`, or in the stored rendering.
    Applied,
    /// They are those of a Helm release.
    Helm,
    /// By their names alone, since the bundle was imported.
    Imported,
    /// By their names alone, since someone has deleted the stored rendering.
    Lost,
}

#[derive(Default)]
pub struct Former {
    pub origin: Origin,
    pub rendering: Rendering,
}

impl Former {
    fn new(origin: Origin, members: Vec<Object>) -> Self {
        Self { origin, rendering: Rendering { members, ..Rendering::default() } }
    }

    pub fn predecessor(&self) -> Option<Predecessor> {
        match self.origin {
            Origin::Helm => Some(Predecessor::Helm),
            Origin::Imported => Some(Predecessor::Bundle),
            Origin::Nothing | Origin::Applied | Origin::Lost => None,
        }
    }

    /// The members as `prior` declared them. None for a create.
    pub fn declared(self, prior: Option<&Bundle>) -> Result<Option<Vec<Declared>>> {
        let members = self.rendering.members;
        match prior {
            _ if self.origin == Origin::Nothing => Ok(None),
            Some(prior) => prior.declare(members, None).map(Some),
            None => Ok(Some(members.into_iter().map(Declared::new).collect())),
        }
    }
}

impl Bundle {
    /// What `prior` had, or what a create takes over from Helm. That teaches the memory which objects those are.
    pub(super) async fn former(
        &self,
        prior: Option<&Self>,
        cluster: &Cluster,
        private: &mut Private<Memory>,
    ) -> Result<Former> {
        match self.former_in_state(prior)? {
            Some(former) => Ok(former),
            None => self.former_in_cluster(prior, cluster, private).await.map_err(Explain::explain),
        }
    }

    /// None if the cluster has to be asked.
    pub(super) fn former_in_state(&self, prior: Option<&Self>) -> Result<Option<Former>> {
        match prior {
            Some(prior) => Ok(prior.manifests_if_known()?.map(|text| Former::new(Origin::Applied, text.members))),
            None => Ok((self.helm.is_null() || !self.ownership.terms().adopt).then(Former::default)),
        }
    }

    pub(super) async fn former_in_cluster(
        &self,
        prior: Option<&Self>,
        cluster: &Cluster,
        private: &mut Private<Memory>,
    ) -> Result<Former, Error> {
        let Some(prior) = prior else {
            let mut memory = Memory::new();
            let (former, is_helms) = self.take_in(self, cluster, &mut memory).await?;
            if is_helms {
                private.memory = memory;
            }
            return Ok(if is_helms { former } else { Former::default() });
        };
        if private.moved {
            return Ok(self.take_in(prior, cluster, &mut private.memory).await?.0);
        }
        if prior.common.nonce().is_none() {
            return Ok(Former::new(Origin::Imported, prior.remembered(&private.memory)));
        }
        Ok(match prior.on(cluster).rendering(private.rendering.as_deref().unwrap_or("none")).await? {
            Some(rendering) => Former { origin: Origin::Applied, rendering },
            None => Former::new(Origin::Lost, prior.remembered(&private.memory)),
        })
    }

    /// The objects of the Helm release that `named` names, and whether any is still Helm's.
    async fn take_in(&self, named: &Self, cluster: &Cluster, memory: &mut Memory) -> Result<(Former, bool), Error> {
        let name = named.name.text().unwrap_or_default();
        let objects = bundle::helm_release(cluster, named.namespace(), name).await?.unwrap_or_default();
        let declared = objects.iter().cloned().map(Declared::new).collect();
        let is_helms = self.on(cluster).take_in(name, declared, memory).await?;
        Ok((Former::new(Origin::Helm, objects), is_helms))
    }

    /// The members of this state, as far as it tells without the cluster.
    pub(super) fn members_offline(&self, call: &Call) -> Result<Vec<Object>> {
        match self.manifests_if_known()? {
            Some(text) => Ok(text.members),
            None => Ok(self.remembered(&Private::<Memory>::load(call)?.memory)),
        }
    }

    fn remembered(&self, memory: &Memory) -> Vec<Object> {
        self.inventory().map(|inventory| bundle::remembered(memory, &inventory)).unwrap_or_default()
    }

    pub(super) async fn refresh(mut self, call: &mut Call) -> Result<Option<Self>> {
        let mut private = Private::<Memory>::load(call)?;
        // The state of a `helm_release` does not say which of the provider's clusters it is on.
        if private.moved {
            return Ok(Some(self));
        }
        let Some(cluster) = self.common.connect_if_known(call).await?.map(Cluster::folding) else {
            return Ok(Some(self));
        };
        let Some(nonce) = self.common.nonce() else {
            let exists = self.find_imported(&cluster, &mut private).await.map_err(Explain::explain)?;
            return call.set_private(&private).map(|()| exists.then_some(self));
        };
        let former = self.former(Some(&self), &cluster, &mut private).await?;
        let (origin, discretion) = (former.origin, self.discretion([&former.rendering]));
        let members = former.declared(Some(&self))?.unwrap_or_default();
        match self.on(&cluster).drift(members, &nonce, &mut private.memory, &discretion).await {
            Ok(None) => return Ok(None),
            Ok(Some(_)) if origin == Origin::Lost => {
                let drift = [("(the stored rendering)".to_owned(), "deleted or damaged".to_owned())];
                self.common.set_drift(drift.into(), &private);
            }
            Ok(Some(drift)) => self.common.set_drift(drift, &private),
            Err(clash @ Error::Clash(_)) => self.common.set_clash(call, clash.explain()),
            Err(error) => return Err(error.explain()),
        }
        call.set_private(&private)?;
        Ok(Some(self))
    }

    /// Notes what an import has named: a bundle, or else a Helm release. Returns whether there is either.
    async fn find_imported(&mut self, cluster: &Cluster, private: &mut Private<Memory>) -> Result<bool, Error> {
        if self.on(cluster).exists().await? {
            let members = self.on(cluster).recollect(&mut private.memory).await?;
            self.objects = index(&members);
            return Ok(true);
        }
        let release = bundle::helm_release(cluster, self.namespace(), self.name.text().unwrap_or_default()).await?;
        self.objects = release.as_ref().map_or(Attr::Null, |members| index(members));
        private.moved = release.is_some();
        Ok(private.moved)
    }
}

//! What the plan of a bundle refuses, and what it warns of.

use std::collections::{BTreeMap, HashSet};

use kubesync_objects::{
    Cluster, ObjectId,
    bundle::{self, Error, MAX_NEW_CHECKED, Memory, Review},
    deletion::Reason,
    owned::{self, Declared},
};
use kubesync_plugin::{Attr, Codec as _, Diagnostic, Result};

use super::{Bundle, index};
use crate::{
    Call,
    checks::Checks,
    common::warn_unchecked,
    common::{Private, refuse},
    explain::{Explain, list},
    input,
    intents::{Declaration, Deletion, Fate, Intent},
    resources::owning::{refuse_collateral, warn_of_collateral, warn_of_inheritance, warn_of_left},
};

impl Bundle {
    /// Declares the members that can be told already, and the inventory.
    pub(super) fn intent(&self, how: Declaration) -> Intent {
        let (members, are_all) = input::identities(&self.manifests);
        Intent { is_partial: !are_all, ..Intent::declaring(members.into_iter().chain(self.inventory()), how) }
    }

    pub(super) async fn plan_apply(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let (cluster, members) = (self.common.connect_for_checks(call).await?, self.members_if_known(prior)?);
        self.objects = members.as_deref().map_or(Attr::Unknown, index);
        if let Some(members) = &members {
            bundle::check(members).or_else(|error| refuse(call, "the bundle", error.explain().at("manifests")))?;
            let holder = kubesync_objects::owned::Holder::Bundle(self.name.get().cloned());
            crate::overlaps::note_objects(members, &holder, &self.common, call)?;
        }
        let checks = Checks::begin(members.iter().flatten().map(|member| &member.object), call)?;
        if let Some(prior) = prior {
            if self.is_another_bundle(prior, cluster.as_ref()).await? {
                // Terraform plans the create apart, and shows none of its warnings.
                if let Some(cluster) = cluster.filter(|_| self.inventory().is_some()) {
                    self.foresee_takeover(&cluster, &checks, call).await?;
                }
                return self.plan_replacement(prior, call).await;
            }
            let had = prior.objects.get().map_or(0, BTreeMap::len);
            if members.as_ref().is_some_and(Vec::is_empty) && had > 0 && !self.allow_empty.is_true() {
                return refuse(call, "the bundle", Error::Emptied(had).explain());
            }
        }
        let is_known =
            self.secret_data_wo.clone().encode().is_known() && self.ignore_fields.clone().encode().is_known();
        let Some(cluster) = cluster.filter(|_| self.inventory().is_some()) else { return self.guess(prior, call) };
        let Some(members) = members.filter(|_| is_known) else {
            if prior.is_none() && Private::<Memory>::of_replaced(call)?.is_none() {
                self.foresee_takeover(&cluster, &checks, call).await?;
            }
            return self.guess(prior, call);
        };
        let (memory, nonce) = (Private::<Memory>::load(call)?.memory, self.common.nonce().unwrap_or_default());
        let before = prior.map(|prior| prior.members(None)).transpose()?.map(|before| (before, &nonce));
        let bundle = bundle::Bundle { is_handed_over: &self.hand_overs(call)?, ..self.on(&cluster) };
        match bundle.review(members, before, &memory).await {
            Ok(review) => {
                self.register(&review, prior, call)?;
                for outgoing in review.outgoing.iter().filter(|_| !self.allow_replace.is_true()) {
                    refuse_collateral(&cluster, outgoing).await?;
                }
                self.show(review, &checks, call)
            }
            Err(error) if is_unanswerable(&error) => {
                report(error, &checks, call).and_then(|()| self.guess(prior, call))
            }
            Err(error) => {
                if matches!(error, Error::Takeover(_)) {
                    self.warn_of_takeover(call);
                }
                refuse(call, "the bundle", error.explain()).and_then(|()| self.guess(prior, call))
            }
        }
    }

    /// The plan of a destroy.
    pub(super) async fn plan_removal(&self, call: &mut Call) -> Result<()> {
        let (memory, nonce) = (Private::<Memory>::load(call)?.memory, self.common.nonce().unwrap_or_default());
        if let Some(cluster) = self.common.connect_for_checks(call).await? {
            match self.on(&cluster).review_destroy(self.members(None)?, &nonce, &memory).await {
                Ok(prune) => {
                    warn_of_left(&prune.left(), call);
                    for (container, others) in prune.collateral(&cluster).await {
                        warn_of_collateral(&container, others, call);
                    }
                    let deletes = prune.deleted().map(|live| Deletion::of(live, Fate::Destroyed)).collect();
                    return Intent { deletes, ..Intent::default() }.register(&self.common, call);
                }
                Err(Error::Clash(_)) => return Ok(()),
                Err(error) => warn_unchecked(call, error),
            }
        }
        let deletes = self.deletable(&HashSet::new(), Fate::Destroyed)?;
        Intent { deletes, ..Intent::default() }.register(&self.common, call)
    }

    pub(super) fn inventory(&self) -> Option<ObjectId> {
        Some(bundle::inventory(self.name.text()?, self.inventory_namespace.text()?).id())
    }

    async fn is_another_bundle(&self, prior: &Self, cluster: Option<&Cluster>) -> Result<bool> {
        if self.inventory() != prior.inventory() {
            return Ok(true);
        }
        match cluster {
            _ if !self.common.changes_cluster(Some(&prior.common)) => Ok(false),
            Some(cluster) => {
                let nonce = self.common.nonce().unwrap_or_default();
                Ok(!self.on(cluster).is_marked(&nonce).await.map_err(Explain::explain)?)
            }
            None => Ok(true),
        }
    }

    /// Terraform destroys the prior bundle, and plans this one again as a create.
    async fn plan_replacement(&self, prior: &Self, call: &mut Call) -> Result<()> {
        if !self.allow_replace.is_true() && !prior.ownership.terms().keep_on_destroy {
            let detail = "With another name, inventory_namespace or cluster it is another bundle, so all its objects would be deleted and made anew.";
            let error = Diagnostic::error("The change needs a replacement", detail).and(
                "If this is meant, set `allow_replace = true`. To keep the objects, first apply `keep_on_destroy = true`.",
            );
            return refuse(call, "the bundle", error);
        }
        for attribute in ["name", "inventory_namespace", "cluster"] {
            call.replace(attribute);
        }
        prior.plan_removal(call).await
    }

    /// Registers what the configuration alone tells of the change.
    fn guess(&self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let mut intent = self.intent(self.ownership.declaration(prior.map(|prior| &prior.common)));
        if let Some(prior) = prior {
            let staying = intent.declares.iter().map(|(id, _)| id).collect();
            let fate = if intent.is_partial { Fate::Unknown } else { self.pruned() };
            intent.deletes = prior.deletable(&staying, fate)?;
        }
        intent.register(&self.common, call)
    }

    /// The members that go, as far as their manifests tell.
    fn deletable(&self, staying: &HashSet<&ObjectId>, fate: Fate) -> Result<Vec<Deletion>> {
        let is_kept = |member: &Declared| {
            (fate == Fate::Destroyed && self.ownership.terms().keep_on_destroy)
                || Reason::of(&member.object).is_some()
                || staying.contains(&member.object.id())
        };
        Ok(self.members(None)?.iter().filter(|it| !is_kept(it)).map(|it| Deletion::of(&it.object, fate)).collect())
    }

    fn pruned(&self) -> Fate {
        Fate::Pruned { allow_replace: self.allow_replace.is_true() }
    }

    fn register(&self, review: &Review, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let mut intent = self.intent(if prior.is_some() { self.ownership.holding() } else { Declaration::Created });
        let is_replacement = prior.is_none() && Private::<Memory>::of_replaced(call)?.is_some();
        if is_replacement {
            intent.deletes = review.outgoing.iter().map(|it| Deletion::of(it, Fate::Remade)).collect();
        } else if review.takes_over && !self.ownership.terms().adopt {
            intent.declares.extend(self.inventory().map(|id| (id, Declaration::TakenUp)));
        }
        intent.declares.extend(review.adopted.iter().map(|id| (id.clone(), Declaration::Adopted)));
        intent.declares.extend(review.retaken.iter().map(|id| (id.clone(), Declaration::Retaken)));
        intent.deletes.extend(review.prune.deleted().map(|live| Deletion::of(live, self.pruned())));
        intent.deletes.extend(review.replaced.iter().map(|(live, _)| Deletion::of(live, Fate::Remade)));
        intent.register(&self.common, call)
    }

    fn show(&self, review: Review, checks: &Checks, call: &mut Call) -> Result<()> {
        if review.takes_over && !self.ownership.terms().adopt {
            self.warn_of_takeover(call);
        }
        if !review.taken_up.is_empty() {
            let detail = format!(
                "A resource has let go of them, or they were made anew with this bundle's label:\n{}",
                list(review.taken_up.iter())
            );
            call.warn("Objects exist, and will be taken over", detail);
        }
        warn_of_inheritance(&review.inherited, call);
        for (live, reason) in &review.replaced {
            call.warn(format!("{live} will be deleted and made anew"), reason);
        }
        // `objects` does not show what a create prunes.
        let notable = review.prune.deleted().filter(|live| review.takes_over || owned::is_precious(live));
        let notable: Vec<_> = notable.map(|live| format!("  - {live}")).collect();
        if !notable.is_empty() {
            let detail =
                format!("They have left the bundle, and what they hold goes with them:\n{}", notable.join("\n"));
            call.warn("The apply will delete objects", detail);
        }
        warn_of_left(&review.prune.left(), call);

        let (certain, uncertain): (Vec<_>, Vec<_>) =
            review.failed.into_iter().partition(|(id, error)| checks.is_certain(id, error));
        let mut unchecked: Vec<_> = uncertain.iter().map(|(_, error)| error.to_string()).collect();
        unchecked.extend(
            review
                .premature
                .iter()
                .map(|id| format!("{id}: its CRD or an admission rule changes earlier in this apply")),
        );
        if review.beyond_limit > 0 {
            unchecked.insert(0, format!("{} new objects beyond the first {MAX_NEW_CHECKED}", review.beyond_limit));
        }
        if !unchecked.is_empty() {
            warn_unchecked(call, format!("The server may still refuse these at apply:\n{}", list(unchecked.iter())));
        }
        if certain.is_empty() {
            return Ok(());
        }
        refuse(
            call,
            "the bundle",
            Error::members(certain.into_iter().map(|(_, error)| error).collect(), Vec::new()).explain(),
        )
    }

    async fn foresee_takeover(&self, cluster: &Cluster, checks: &Checks, call: &mut Call) -> Result<()> {
        match self.on(cluster).exists().await {
            Ok(true) => self.warn_of_takeover(call),
            Ok(false) => {}
            Err(error) => report(error, checks, call)?,
        }
        Ok(())
    }

    fn warn_of_takeover(&self, call: &mut Call) {
        call.warn(
            format!("A bundle named {} exists, and will be taken over", self.name.text().unwrap_or_default()),
            "An apply that did not finish may have left it, or this resource under a former name. If it is another \
             state's, choose another name: a destroy here would delete its objects.",
        );
    }
}

/// Whether the cluster could not be asked, as opposed to having answered with something that stands in the way.
fn is_unanswerable(error: &Error) -> bool {
    matches!(error, Error::Owned(owned::Error::Cluster(_)))
}

fn report(error: Error, checks: &Checks, call: &mut Call) -> Result<()> {
    match error {
        Error::Owned(owned::Error::Cluster(error)) if !checks.is_verdict(&error) => warn_unchecked(call, error),
        error => refuse(call, "the bundle", error.explain())?,
    }
    Ok(())
}

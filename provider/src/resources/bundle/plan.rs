//! What the plan of a bundle refuses, and what it warns of.

use std::collections::{BTreeMap, HashSet};

use kubesync_objects::{
    Cluster, Object, ObjectId,
    bundle::{self, Error, Event, MAX_NEW_CHECKED, Memory, Operation, Review},
    deletion::Reason,
    owned::{self, Holder},
};
use kubesync_plugin::{Attr, Codec as _, Diagnostic, Result};

use super::{
    Bundle,
    former::{Former, Origin},
    index,
    revision::Revision,
    source::Source,
};
use crate::{
    Call,
    checks::Checks,
    common::{Private, refuse, warn_unchecked},
    explain::{Explain, list},
    input,
    intents::{Declaration, Deletion, Fate, Intent},
    resources::owning::{refuse_collateral, warn_of_collateral, warn_of_inheritance, warn_of_left},
};

impl Bundle {
    /// Declares the inventory, and the members or those that can be told already.
    pub(super) fn intent(&self, members: Option<&[Object]>, how: Declaration) -> Intent {
        let (mut ids, are_all) = match members {
            Some(members) => (members.iter().map(Object::id).collect(), true),
            None if self.namespace.is_unknown() => (Vec::new(), false),
            None => input::identities(&self.manifests),
        };
        for id in ids.iter_mut().filter(|id| id.namespace.is_none()) {
            id.namespace = self.namespace.get().filter(|_| members.is_none()).cloned();
        }
        Intent { is_partial: !are_all, ..Intent::declaring(ids.into_iter().chain(self.inventory()), how) }
    }

    pub(super) async fn plan_apply(&mut self, source: Source, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let (cluster, mut private) = (self.common.connect_for_checks(call).await?, Private::<Memory>::load(call)?);
        let mut cluster = cluster.filter(|_| self.inventory().is_some()).map(Cluster::folding);
        if let Some(prior) = prior.filter(|_| !private.moved)
            && self.is_another_bundle(prior, cluster.as_ref()).await?
        {
            // Terraform plans the create apart, and shows none of its warnings.
            let revision = self.revise(source, None, None, call).await?;
            let checks = self.note_members(revision.as_ref(), call)?;
            if let Some(cluster) = &cluster {
                self.foresee_takeover(cluster, &checks, call).await?;
            }
            return self.plan_replacement(prior, call).await;
        }

        let former = self.recall(prior, &mut cluster, &mut private, call).await?;
        let revision = self.revise(source, prior, cluster.as_ref().zip(former.as_ref()), call).await?;
        let checks = self.note_members(revision.as_ref(), call)?;
        self.present(former.as_ref(), revision.as_ref(), call)?;
        let members = revision.map(|revision| revision.rendering.members);
        let had = prior.and_then(|prior| prior.objects.get()).map_or(0, BTreeMap::len);
        if members.as_ref().is_some_and(Vec::is_empty) && had > 0 && !self.allow_empty.is_true() {
            return refuse(call, "the bundle", Error::Emptied(had).explain());
        }
        let intent = self.intent(members.as_deref(), self.ownership.declaration(prior.map(|prior| &prior.common)));
        let is_known =
            self.secret_data_wo.clone().encode().is_known() && self.ignore_fields.clone().encode().is_known();
        let Some(cluster) = cluster else { return self.guess(intent, prior, call) };
        let Some((members, former)) = members.zip(former).filter(|_| is_known) else {
            if prior.is_none() && Private::<Memory>::of_replaced(call)?.is_none() {
                self.foresee_takeover(&cluster, &checks, call).await?;
            }
            return self.guess(intent, prior, call);
        };

        let (nonce, succeeds) = (self.common.nonce().unwrap_or_default(), former.predecessor());
        let before = former.declared(prior)?.map(|before| (before, &nonce));
        let bundle = bundle::Bundle { succeeds, is_handed_over: &self.hand_overs(call)?, ..self.on(&cluster) };
        match bundle.review(self.declare(members, prior)?, before, &private.memory).await {
            Ok(review) => {
                self.refuse_relocation(prior, &review, call)?;
                self.register(intent, &review, prior, call)?;
                for outgoing in review.outgoing.iter().filter(|_| !self.allow_replace.is_true()) {
                    refuse_collateral(&cluster, outgoing).await?;
                }
                self.show(review, &checks, call)
            }
            Err(error) => {
                if matches!(error, Error::Takeover(_)) {
                    self.warn_of_takeover(call);
                }
                report(error, &checks, call).and_then(|()| self.guess(intent, prior, call))
            }
        }
    }

    /// What was there before, unless the cluster would have to tell and cannot. It is not asked again then.
    async fn recall(
        &self,
        prior: Option<&Self>,
        cluster: &mut Option<Cluster>,
        private: &mut Private<Memory>,
        call: &mut Call,
    ) -> Result<Option<Former>> {
        let in_state = self.former_in_state(prior)?;
        let Some(asked) = cluster.as_ref().filter(|_| in_state.is_none() || !self.helm.is_null()) else {
            return Ok(in_state);
        };
        let recalled = match in_state {
            // A chart is rendered only for a cluster that is up.
            Some(former) => asked.read_path("/version", "application/json").await.map(|_| former).map_err(Error::from),
            None => self.former_in_cluster(prior, asked, private).await,
        };
        recalled.map(Some).or_else(|error| {
            *cluster = None;
            report(error, &Checks::begin([], call)?, call).map(|()| None)
        })
    }

    /// Checks the members among themselves, and tells the resources that are planned later of them.
    fn note_members(&self, revision: Option<&Revision>, call: &mut Call) -> Result<Checks> {
        let members = revision.map(|revision| revision.rendering.members.as_slice());
        if let Some(members) = members {
            let source = [("path", self.path.is_null()), ("helm", self.helm.is_null())].into_iter().find(|it| !it.1);
            let invalid = |error: Error| error.explain().at(source.map_or("manifests", |it| it.0));
            bundle::check(members).or_else(|error| refuse(call, "the bundle", invalid(error)))?;
            // CRDs are too large to copy.
            let others = members.iter().filter(|member| member.defined_kind().is_none()).cloned().collect();
            crate::overlaps::note_objects(
                &self.declare(others, None)?,
                &Holder::Bundle(self.name.get().cloned()),
                &self.common,
                call,
            )?;
        }
        Checks::begin(members.into_iter().flatten(), call)
    }

    /// Fills in `objects` and `changes`, and keeps the revision for the apply.
    fn present(&mut self, former: Option<&Former>, revision: Option<&Revision>, call: &mut Call) -> Result<()> {
        (self.objects, self.changes) = (Attr::Unknown, Attr::Unknown);
        let Some(revision) = revision else { return Ok(()) };
        if self.manifests.is_null() {
            call.provider()?.planned.keep(self, revision)?;
        }
        if !revision.has_random_members {
            self.objects = index(&revision.rendering.members);
        }
        let is_known = self.ignore_fields.clone().encode().is_known() && !self.hide_values.is_unknown();
        let Some(former) = former.filter(|_| is_known && !revision.has_random_members) else { return Ok(()) };
        self.changes = Some(self.describe(former, revision)).filter(|changes| !changes.is_empty()).into();
        if !revision.random.kept.is_empty() {
            let fields = list(revision.random.kept.iter().map(|(id, path)| format!("{id}: {path}")));
            let detail = format!(
                "They differ at each rendering. To renew them, change `rotation` in the `helm` block.\n{fields}"
            );
            call.warn("Values that the chart makes up stay as they are", detail);
        }
        if former.origin == Origin::Helm && !former.rendering.members.is_empty() {
            let detail = "Helm's record of the release stays, so `helm uninstall` would still delete these objects. \
                          After the apply, delete the Secrets that have the labels owner=helm and name=RELEASE.";
            call.warn("A Helm release will be taken over", detail);
        }
        Ok(())
    }

    /// The plan of a destroy.
    pub(super) async fn plan_removal(&self, call: &mut Call) -> Result<()> {
        if let Some(cluster) = self.common.connect_for_checks(call).await?.map(Cluster::folding) {
            let mut private = Private::<Memory>::load(call)?;
            let former = match self.former_in_state(Some(self))? {
                Some(former) => Ok(former),
                None => self.former_in_cluster(Some(self), &cluster, &mut private).await,
            };
            let review = async {
                let former = former?;
                self.announce_delete_hooks(&former, call);
                let nonce = self.nonce_to_destroy(&cluster, former.origin).await?;
                let members = former.rendering.members.into_iter().map(owned::Declared::new).collect();
                self.on(&cluster).review_destroy(members, &nonce, &private.memory).await
            };
            match review.await {
                Ok(prune) => {
                    warn_of_left(&prune.left(), call);
                    for (container, others) in prune.collateral(&cluster).await {
                        warn_of_collateral(&container, others, call);
                    }
                    let deletes = prune.deleted().map(|live| Deletion::of(live, Fate::Destroyed)).collect();
                    return Intent { deletes, keeps: prune.kept(), ..Intent::default() }.register(&self.common, call);
                }
                Err(Error::Clash(_)) => return Ok(()),
                Err(error) => warn_unchecked(call, error),
            }
        }
        let deletes = self.deletable(&HashSet::new(), Fate::Destroyed, call)?;
        Intent { deletes, ..Intent::default() }.register(&self.common, call)
    }

    fn announce_delete_hooks(&self, former: &Former, call: &mut Call) {
        if !self.runs_hooks() || self.ownership.terms().keep_on_destroy {
            return;
        }
        let due = [Event::Pre, Event::Post].map(|when| when(Operation::Delete).hooks(&former.rendering.hooks)).concat();
        if former.origin == Origin::Lost {
            let detail = "The stored rendering, which has them, is deleted or damaged. An apply stores it again.";
            call.warn("The chart's delete hooks cannot run", detail);
        } else if !due.is_empty() {
            call.warn("The destroy will run the chart's hooks", list(due.iter()));
        }
    }

    async fn is_another_bundle(&self, prior: &Self, cluster: Option<&Cluster>) -> Result<bool> {
        if self.inventory() != prior.inventory() {
            return Ok(true);
        }
        match cluster {
            _ if !self.common.changes_cluster(Some(&prior.common)) => Ok(false),
            Some(cluster) => {
                let found = self.on(cluster).nonce().await.map_err(Explain::explain)?;
                Ok(found.is_none() || found != self.common.nonce())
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

    /// Another `namespace` is planned as an update, although it leaves behind what the members hold.
    fn refuse_relocation(&self, prior: Option<&Self>, review: &Review, call: &mut Call) -> Result<()> {
        let Some(old) = prior.map(Self::namespace).filter(|old| *old != self.namespace()) else { return Ok(()) };
        let lost: Vec<_> = review.prune.deleted().filter(|live| live.namespace() == Some(old)).collect();
        if lost.is_empty() || self.allow_replace.is_true() {
            return Ok(());
        }
        let detail = format!("With another namespace, these would be deleted:\n{}", list(lost.iter()));
        let error = Diagnostic::error("The change needs a replacement", detail).at("namespace");
        refuse(call, "the bundle", error.and("If this is meant, set `allow_replace = true`."))
    }

    /// Registers what the configuration alone tells of the change.
    fn guess(&self, mut intent: Intent, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        if let Some(prior) = prior {
            let staying = intent.declares.iter().map(|(id, _)| id).collect();
            let fate = if intent.is_partial { Fate::Unknown } else { self.pruned() };
            intent.deletes = prior.deletable(&staying, fate, call)?;
        }
        intent.register(&self.common, call)
    }

    /// The members that go, as far as the state tells.
    fn deletable(&self, staying: &HashSet<&ObjectId>, fate: Fate, call: &Call) -> Result<Vec<Deletion>> {
        let stays = |id: ObjectId| {
            let unplaced = ObjectId { namespace: id.namespace.clone().filter(|it| it != "default"), ..id.clone() };
            staying.contains(&id) || staying.contains(&unplaced)
        };
        let is_kept = |member: &Object| {
            (fate == Fate::Destroyed && self.ownership.terms().keep_on_destroy)
                || Reason::of(member).is_some()
                || stays(member.id())
        };
        Ok(self.members_offline(call)?.iter().filter(|it| !is_kept(it)).map(|it| Deletion::of(it, fate)).collect())
    }

    fn pruned(&self) -> Fate {
        Fate::Pruned { allow_replace: self.allow_replace.is_true() }
    }

    /// Registers what the cluster tells of the change.
    fn register(&self, mut intent: Intent, review: &Review, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        for (_, how) in &mut intent.declares {
            *how = if prior.is_some() { self.ownership.holding() } else { Declaration::Created };
        }
        let is_replacement = prior.is_none() && Private::<Memory>::of_replaced(call)?.is_some();
        if is_replacement {
            intent.deletes = review.outgoing.iter().map(|it| Deletion::of(it, Fate::Remade)).collect();
        } else if review.takes_over && !self.ownership.terms().adopt {
            intent.declares.extend(self.inventory().map(|id| (id, Declaration::TakenUp)));
        }
        intent.declares.extend(review.adopted.iter().map(|id| (id.clone(), Declaration::Adopted)));
        intent.declares.extend(review.retaken.iter().map(|id| (id.clone(), Declaration::Retaken)));
        intent.deletes.extend(review.prune.deleted().map(|live| Deletion::of(live, self.pruned())));
        intent.keeps = review.prune.kept();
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
        let mut premature = BTreeMap::<_, Vec<_>>::new();
        review.premature.iter().for_each(|id| premature.entry(&id.kind).or_default().push(id));
        unchecked.extend(premature.into_values().map(|ids| {
            let others = if ids.len() > 1 { format!(" and {} more of its kind", ids.len() - 1) } else { String::new() };
            format!("{}{others}: its CRD or an admission rule changes earlier in this apply", ids[0])
        }));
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

/// Warns if the cluster could not be asked, and refuses what it has answered to stand in the way.
fn report(error: Error, checks: &Checks, call: &mut Call) -> Result<()> {
    match error {
        Error::Owned(owned::Error::Cluster(error)) if !checks.is_verdict(&error) => warn_unchecked(call, error),
        error => refuse(call, "the bundle", error.explain())?,
    }
    Ok(())
}

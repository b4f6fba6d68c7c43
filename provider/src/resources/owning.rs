//! What the resources that own objects share. [`Owner`] is for those that own one: `kubesync_manifest` and the syncs.

use std::collections::BTreeMap;

use kubesync_objects::{
    Cluster, Nonce, Object, ObjectId, ObjectRef,
    contents::Container,
    deletion::{Left, Reason, Verdict},
    discretion::Discretion,
    drift::Drift,
    owned::{
        Change, Declared, Error, Found, Holder, Manifest, Memory, NONCE, Name, Prospect, Standing, Terms, is_managed,
        is_precious,
    },
};
use kubesync_plugin::{Attr, Block, Diagnostic, Result};

use crate::{
    Call,
    checks::Checks,
    common::warn_unchecked,
    common::{Common, Private},
    explain::{Explain, list},
    intents::{Declaration, Deletion, Fate, Intent},
};

/// A failed create returns no state, so its error must name what it leaves.
const NO_STATE: &str = "The next apply takes it up; destroy will not see it.";

#[derive(Block, Default)]
pub struct Ownership {
    /// Take objects that already exist, from whoever has them, and delete them at destroy. See
    /// [Ownership](../guides/ownership.md).
    adopt: Attr<bool>,
    /// Let a destroy leave the objects in the cluster. Apply this before you destroy or remove the resource.
    keep_on_destroy: Attr<bool>,
}

impl Ownership {
    pub fn terms(&self) -> Terms {
        Terms { adopt: self.adopt.is_true(), keep_on_destroy: self.keep_on_destroy.is_true(), allow_replace: false }
    }

    /// How a resource declares the objects that it holds.
    pub fn holding(&self) -> Declaration {
        Declaration::holding(self.adopt.is_true())
    }

    /// How a resource that is about to be applied declares its objects, when the cluster cannot be asked.
    pub fn declaration(&self, prior: Option<&Common>) -> Declaration {
        match prior {
            _ if self.adopt.is_true() => Declaration::Adopted,
            Some(prior) if prior.nonce().is_none() => Declaration::Adopted,
            Some(_) => Declaration::Kept,
            None => Declaration::Created,
        }
    }
}

#[derive(Block)]
pub struct Place {
    /// The object's namespace, if its kind has one.
    namespace: Attr<String>,
    /// Its name.
    #[tf(required)]
    name: Attr<String>,
    /// The name of the provider's connection, unless it is the default one.
    pub cluster: Attr<String>,
}

impl Place {
    pub fn of(target: ObjectRef, common: &Common) -> Self {
        Self { namespace: target.namespace.into(), name: Attr::Known(target.name), cluster: common.cluster.clone() }
    }

    pub fn target(&self, api_version: &str, kind: &str) -> ObjectRef {
        ObjectRef::new(api_version, kind, self.namespace.text(), self.name.text().unwrap_or_default())
    }
}

/// A resource that owns one object.
pub struct Owner<'a> {
    pub declared: &'a Declared,
    pub terms: Terms,
    pub common: &'a Common,
    /// The uid in the state, if that has one.
    pub uid: Option<&'a str>,
}

impl Owner<'_> {
    pub fn private(&self, call: &Call) -> Result<Private<Memory>> {
        let mut private = Private::<Memory>::load(call)?;
        // Version 1 stored whatever uid a refresh found, so that one is good only for an import.
        if private.memory.uid.is_none() && self.common.nonce().is_none() {
            private.memory.uid = self.uid.map(str::to_owned);
        }
        Ok(private)
    }

    pub async fn plan_create(&self, cluster: Option<&Cluster>, call: &mut Call) -> Result<()> {
        let (checks, id) = (Checks::begin([&self.declared.object], call)?, self.declared.object.id());
        let holder = Holder::Resource;
        crate::overlaps::note_objects(std::slice::from_ref(self.declared), &holder, self.common, call)?;
        let plainly = Intent::declaring([id.clone()], Declaration::Created);
        let Some(cluster) = cluster else { return plainly.register(self.common, call) };
        let replaced = Private::<Memory>::of_replaced(call)?;
        let checked = self.declared.check_new(cluster).await;
        let live = match &checked {
            Ok(Name::Free) => None,
            Err(error) if error.is_unanswered() || error.is_unknown_kind() => None,
            _ => match cluster.find(&self.declared.object.reference()).await {
                Err(error) => {
                    return plainly.register(self.common, call).and_then(|()| checks.report(&id, error.into(), call));
                }
                Ok(live) => live,
            },
        };
        let is_itself = |live: &Object| {
            replaced.as_ref().is_some_and(|it| it.memory.uid.as_ref().is_none_or(|uid| uid == live.uid()))
        };
        let Some(live) = live.as_ref().filter(|live| !is_itself(live)) else {
            let deletes = live.iter().filter(|live| !self.terms.keep_on_destroy && Reason::of(live).is_none());
            if let Some(live) = deletes.clone().next().filter(|_| !self.terms.allow_replace) {
                refuse_collateral(cluster, live).await?;
            }
            Intent { deletes: deletes.map(|live| Deletion::of(live, Fate::Remade)).collect(), ..plainly }
                .register(self.common, call)?;
            let checked = match checked {
                Err(_) if replaced.is_some() => self.declared.check_anew(cluster).await,
                checked => checked.map(drop),
            };
            return checked.or_else(|error| checks.report(&id, error.into(), call));
        };
        let prospect =
            self.declared.on(cluster, None, &mut Memory::default()).under(self.terms).review_create(Some(live)).await;
        let how = match prospect.outlook.standing {
            Some(Standing::Adopted | Standing::Refused) => Declaration::Adopted,
            Some(Standing::Leftover) if replaced.is_none() => Declaration::TakenUp,
            _ => Declaration::Created,
        };
        Intent::declaring([live.id()], how).register(self.common, call)?;
        show(prospect, live, &checks, call)
    }

    /// Warns of what the create of a replacement would take over. Terraform plans that create apart, and shows none of
    /// its warnings.
    pub async fn foresee_create(&self, cluster: Option<&Cluster>, call: &mut Call) -> Result<()> {
        let Some(cluster) = cluster else { return Ok(()) };
        match cluster.find(&self.declared.object.reference()).await {
            Ok(Some(live)) => {
                let mut memory = Memory::default();
                let prospect =
                    self.declared.on(cluster, None, &mut memory).under(self.terms).review_create(Some(&live)).await;
                show(prospect, &live, &Checks::begin([], call)?, call)?;
            }
            Ok(None) => {}
            Err(error) => warn_unchecked(call, error),
        }
        Ok(())
    }

    /// Returns why the object has to be replaced, if it has. `before` is what was declared last time.
    pub async fn plan_update(
        &self,
        cluster: Option<&Cluster>,
        prior: &Common,
        before: Option<&Object>,
        call: &mut Call,
    ) -> Result<Option<String>> {
        let (checks, id) = (Checks::begin([&self.declared.object], call)?, self.declared.object.id());
        let (nonce, mut private) = (self.common.nonce(), self.private(call)?);
        let (mut is_adopted, mut change) = (nonce.is_none(), Ok(Change::InPlace));
        if let Some(cluster) = cluster {
            let manifest = self.declared.on(cluster, nonce.as_ref(), &mut private.memory).under(self.terms);
            change = match manifest.read().await {
                Ok(live) => {
                    let outlook = manifest.review_update(live.as_ref(), before).await;
                    is_adopted = outlook.standing == Some(Standing::Adopted);
                    outlook.change
                }
                Err(error) => Err(error),
            };
        }
        match change {
            Ok(Change::Replacement(reason)) if !checks.is_redefined(&id) => return Ok(Some(reason)),
            Ok(_) => {}
            Err(error) if is_handed_over(&error, prior, call)? => {}
            Err(error) => checks.report(&id, error, call)?,
        }
        let how = match (is_adopted, nonce) {
            (true, Some(_)) => Declaration::Retaken,
            (true, None) => Declaration::Adopted,
            (false, _) => Declaration::holding(self.terms.adopt),
        };
        Intent::declaring([id], how).register(self.common, call).map(|()| None)
    }

    /// The terms of an update. `adopt` does not take back what another resource of this apply has just adopted.
    pub fn terms_of_update(&self, prior: &Common, call: &Call) -> Result<Terms> {
        let (intents, id) = (&call.provider()?.intents, self.declared.object.id());
        let gives_way = prior.was_holder() && intents.has(prior, &id, Declaration::Adopted);
        Ok(Terms { adopt: self.terms.adopt && !gives_way, ..self.terms })
    }

    /// Returns what the destroy would do to the live object, if there is one and the cluster can be asked.
    pub async fn plan_destroy(&self, call: &mut Call) -> Result<Option<(Verdict, Object)>> {
        let (object, mut found) = (&self.declared.object, None);
        let mut doomed = (!self.terms.keep_on_destroy && Reason::of(object).is_none()).then(|| object.clone());
        if let Some(cluster) = self.common.connect_for_checks(call).await? {
            match cluster.find(&object.reference()).await {
                Ok(Some(live)) => {
                    let verdict = self.verdict(&cluster, &live, call)?;
                    doomed = (verdict == Verdict::Delete).then(|| live.clone());
                    warn_of_left(Left::by(verdict.clone(), &live).as_slice(), call);
                    if let Some(container) = doomed.as_ref().and_then(Container::of) {
                        warn_of_collateral(&live.id(), container.contents(&cluster).await, call);
                    }
                    found = Some((verdict, live));
                }
                Ok(None) => doomed = None,
                Err(error) => warn_unchecked(call, error),
            }
        }
        let deletes = doomed.iter().map(|object| Deletion::of(object, Fate::Destroyed)).collect();
        let kept = found.iter().filter(|(verdict, _)| matches!(verdict, Verdict::Keep(_)));
        Intent { deletes, keeps: kept.map(|(_, live)| live.id()).collect(), ..Intent::default() }
            .register(self.common, call)
            .map(|()| found)
    }

    /// Tells whether the live object is still this resource's, and stores what that has taught it.
    pub async fn refresh(
        &self,
        cluster: &Cluster,
        live: &Object,
        discretion: &Discretion,
        call: &mut Call,
    ) -> Result<(Found, Private<Memory>)> {
        let (nonce, mut private) = (self.common.nonce(), self.private(call)?);
        let found = self.declared.on(cluster, nonce.as_ref(), &mut private.memory).refresh(live, discretion).await;
        call.set_private(&private)?;
        Ok((found, private))
    }

    pub fn verdict(&self, cluster: &Cluster, live: &Object, call: &Call) -> Result<Verdict> {
        let (nonce, mut private) = (self.common.nonce(), self.private(call)?);
        Ok(self.declared.on(cluster, nonce.as_ref(), &mut private.memory).under(self.terms).verdict(live))
    }

    pub async fn delete(&self, cluster: &Cluster, live: &Object, call: &mut Call) -> Result<()> {
        let (nonce, mut private) = (self.common.nonce(), self.private(call)?);
        let manifest = self.declared.on(cluster, nonce.as_ref(), &mut private.memory).under(self.terms);
        warn_of_left(manifest.delete(live).await.map_err(Explain::explain)?.as_slice(), call);
        Ok(())
    }
}

/// Whether the error only means that another resource of this apply came first, and took the object as it had planned.
/// Terraform does not order the two, and the result must be the same either way.
fn is_handed_over(error: &Error, prior: &Common, call: &Call) -> Result<bool> {
    let Error::Foreign(object, _) = error else { return Ok(false) };
    let intents = &call.provider()?.intents;
    Ok(prior.was_holder()
        && [Declaration::Adopted, Declaration::Retaken].iter().any(|how| intents.has(prior, object, *how)))
}

/// The object after an update: as it was written, or as the resource that has taken it over has written it.
pub async fn after_update(
    written: Result<Object, Error>,
    manifest: &Manifest<'_>,
    prior: &Common,
    call: &Call,
) -> Result<Object> {
    match written {
        Err(error) if is_handed_over(&error, prior, call)? => {
            manifest.read().await.and_then(|live| live.ok_or(error)).map_err(Explain::explain)
        }
        written => written.map_err(Explain::explain),
    }
}

/// Says what a create would do to an object that exists.
fn show(prospect: Prospect, live: &Object, checks: &Checks, call: &mut Call) -> Result<()> {
    let is_leftover = prospect.outlook.standing == Some(Standing::Leftover);
    if is_leftover {
        let detail = "An apply that did not finish may have left it, or a resource that was renamed or has let go of it. \
                      If it is another state's, do not go on: that state would lose it.";
        call.warn(format!("{live} exists, and will be taken over"), detail);
    }
    warn_of_inheritance(prospect.inherits.then(|| live.id()).as_slice(), call);
    match prospect.outlook.change {
        Ok(Change::InPlace) => {}
        Ok(Change::Replacement(reason)) => call.warn(format!("{live} will be deleted and made anew"), reason),
        // If the resource was renamed, the destroy of the old one may yet make way.
        Err(error @ (Error::NeedsReplacement { .. } | Error::Irreplaceable { .. })) if is_leftover => {
            call.warn(format!("The apply fails unless {live} is gone by then"), error.explain().detail);
        }
        Err(error) => checks.report(&live.id(), error, call)?,
    }
    Ok(())
}

/// Stores what a refresh has found. Returns whether the resource still exists.
pub fn note_refresh(
    common: &mut Common,
    found: Found,
    live: &Object,
    private: &Private<Memory>,
    describe: impl FnOnce(Vec<Drift>) -> BTreeMap<String, String>,
    call: &mut Call,
) -> bool {
    match found {
        Found::Ours(drift) => common.set_drift(describe(drift), private),
        // It stays in the state, since the plan of a create would fail, and a destroy with it.
        Found::Taken(holder) => common.set_clash(call, Error::Foreign(live.id().into(), holder).explain()),
        Found::Leftover => return false,
    }
    true
}

/// The nonce for an update. After an import, an update that failed may have left one on the object.
pub fn ensure_nonce(common: &mut Common, private: &Private<Memory>) -> Nonce {
    if let (None, Some(used)) = (common.nonce(), &private.memory.nonce) {
        common.nonce = Attr::Known(used.to_string());
    }
    common.ensure_nonce()
}

/// Whether the object on that cluster is this resource's, so that another `cluster` is only another name for it.
pub async fn is_marked(cluster: Option<&Cluster>, target: &ObjectRef, common: &Common) -> Result<bool> {
    let Some(cluster) = cluster else { return Ok(false) };
    let live = cluster.find(target).await.map_err(Explain::explain)?;
    Ok(live.is_some_and(|live| live.annotation(NONCE).is_some_and(|nonce| Some(nonce) == common.nonce.text())))
}

pub fn explain_create(error: Error, declared: &Declared) -> Diagnostic {
    match error {
        Error::Write(error) if error.is_unanswered() || error.is_transient() => {
            error.explain().and(format!("{} may have been made. {NO_STATE}", declared.object))
        }
        error => error.explain(),
    }
}

/// Completes the error of a wait that followed a create.
pub fn left_behind(error: Diagnostic, object: &Object) -> Diagnostic {
    error.and(format!("{object} stays in the cluster. {NO_STATE}"))
}

/// Names what a destroy or a prune leaves, unless `keep_on_destroy` has asked for just that.
pub fn warn_of_left(left: &[Left], call: &mut Call) {
    let notable = left.iter().filter(|left| !matches!(left, Left::Kept(_, Reason::Setting)));
    let lines: Vec<_> = notable.map(|left| format!("  - {left}")).collect();
    if !lines.is_empty() {
        call.warn("Objects are left in place", format!("These are not deleted:\n{}", lines.join("\n")));
    }
}

pub fn warn_of_inheritance(inherited: &[ObjectId], call: &mut Call) {
    if !inherited.is_empty() {
        let detail = format!(
            "These hold data that may be another state's:\n{}\n\nTo own them wholly, set `adopt = true`.",
            list(inherited.iter())
        );
        call.warn("A destroy will leave inherited objects in place", detail);
    }
}

/// Fails a `-replace` of a Namespace or a CRD that holds others' objects. Terraform would not show a warning of it.
pub async fn refuse_collateral(cluster: &Cluster, replaced: &Object) -> Result<()> {
    let Some(container) = Container::of(replaced) else { return Ok(()) };
    let detail = match container.contents(cluster).await {
        Ok(others) if others.is_empty() => return Ok(()),
        Ok(others) => format!("to replace {replaced} would also delete:\n{}", list(others.iter())),
        Err(error) => format!("it is not known what would be deleted with {replaced}: {error}"),
    };
    Err(Diagnostic::error("The replacement would delete others' objects", detail)
        .and("If this is meant, set `allow_replace = true`."))
}

/// Names what goes with a Namespace or a CRD that is destroyed.
///
/// Other resources' objects show in the plan by themselves, unless they are another state's. That cannot be told, so of
/// those only the volume claims are named.
pub fn warn_of_collateral(
    container: &ObjectId,
    contents: Result<Vec<Object>, kubesync_objects::Error>,
    call: &mut Call,
) {
    match contents {
        Ok(contents) => {
            let (mut ours, others): (Vec<_>, Vec<_>) = contents.into_iter().partition(is_managed);
            if !others.is_empty() {
                call.warn(format!("To delete {container} will also delete others' objects"), list(others.iter()));
            }
            ours.retain(is_precious);
            if !ours.is_empty() {
                let detail =
                    format!("If this plan does not show them, they are another state's:\n{}", list(ours.iter()));
                call.warn(format!("To delete {container} will also delete other resources' volume claims"), detail);
            }
        }
        Err(error) => warn_unchecked(call, format!("It is not known what will be deleted with {container}: {error}")),
    }
}

//! The apply and the destroy of a bundle.

use kubesync_objects::{
    Cluster, Nonce,
    bundle::{self, Error, Memory, Operation, Record, Rendering, Rollout},
};
use kubesync_plugin::{Diagnostic, Result};

use super::{
    Bundle,
    former::{Former, Origin},
    index,
};
use crate::{
    Call,
    common::Private,
    explain::{Explain, list},
    resources::owning::warn_of_left,
    timeouts::Phase,
};

const NO_STATE: &str = "The next apply takes them up; destroy will not see them.";

impl Bundle {
    pub(super) async fn apply(&mut self, prior: Option<&Self>, call: &mut Call) -> Result<()> {
        let (phase, mut private) = match prior {
            Some(_) => (Phase::Update, Private::<Memory>::load(call)?),
            None => (Phase::Create, Private::default()),
        };
        let cluster = self.common.connect(call, phase).await?.folding();
        let former = self.former(prior, &cluster, &mut private).await?;
        let (rendering, record, operation) = self.as_planned(prior, &cluster, &former, call).await?;
        let nonce = self.common.ensure_nonce();
        self.objects = index(&rendering.members);
        self.note_keys();

        let (succeeds, is_handed_over) = (former.predecessor(), self.hand_overs(call)?);
        let (members, before) = (self.declare(rendering.members, prior)?, former.declared(prior)?);
        let rollout = Rollout {
            namespace: self.namespace.text().filter(|_| self.create_namespace.is_true()),
            record: record.as_ref(),
            former_record: private.rendering.as_deref(),
            hooks: &rendering.hooks,
            operation,
            waits: self.wait.is_true(),
        };
        let bundle = bundle::Bundle { succeeds, is_handed_over: &is_handed_over, ..self.on(&cluster) };
        let outcome = Box::pin(bundle.apply(members, before, &rollout, &nonce, &mut private.memory)).await;
        // After a failure, any ID is enough to tell a destroy that there are renderings to delete.
        if let Some(record) = record.filter(|_| outcome.is_ok() || private.rendering.is_none()) {
            private.rendering = Some(record.id);
        }
        let explain = |error: Error| if prior.is_some() { error.explain() } else { explain_create(error) };
        let outcome = outcome.map(|left| warn_of_left(&left, call)).map_err(explain);
        private.finish(call, outcome)
    }

    /// The objects that the plan has shown, with their record unless the state holds them.
    async fn as_planned(
        &mut self,
        prior: Option<&Self>,
        cluster: &Cluster,
        former: &Former,
        call: &mut Call,
    ) -> Result<(Rendering, Option<Record>, Option<Operation>)> {
        if let Some((record, operation)) = call.provider()?.planned.take(self) {
            let rendering = record.unpack().ok_or_else(|| Diagnostic::bug("the planned rendering is damaged"))?;
            return Ok((rendering, Some(record), operation));
        }
        let (planned, source) = (self.digest.clone(), self.load(call).await?);
        if !planned.is_unknown() && planned != self.digest {
            return Err(Diagnostic::error(
                "The plan is stale",
                "the bundle's files or chart have changed since. Plan again.",
            ));
        }
        let revision = self.revise(source, prior, Some((cluster, former)), call).await?;
        let revision = revision.ok_or_else(|| Diagnostic::bug("the bundle's objects are not known"))?;
        let record = self.manifests.is_null().then(|| Record::of(&revision.rendering));
        Ok((revision.rendering, record.transpose().map_err(Diagnostic::bug)?, revision.operation))
    }

    pub(super) async fn destroy(&self, call: &mut Call) -> Result<()> {
        let (cluster, mut private) =
            (self.common.connect(call, Phase::Delete).await?.folding(), Private::<Memory>::load(call)?);
        let (bundle, mut former) = (self.on(&cluster), self.former(Some(self), &cluster, &mut private).await?);
        let nonce = self.nonce_to_destroy(&cluster, former.origin).await.map_err(Explain::explain)?;
        let hooks = std::mem::take(&mut former.rendering.hooks);
        let due = private.rendering.is_some().then_some(if self.runs_hooks() { &hooks[..] } else { &[] });
        match bundle.destroy(former.declared(Some(self))?.unwrap_or_default(), due, &nonce, &private.memory).await {
            Ok(left) => warn_of_left(&left, call),
            Err(clash @ Error::Clash(_)) => {
                call.warn("The bundle's objects stay in the cluster", clash);
                return Ok(());
            }
            Err(error) => return Err(error.explain()),
        }
        let remaining = bundle.remaining_hooks(&hooks).await.map_err(Explain::explain)?;
        if !remaining.is_empty() && !self.ownership.terms().keep_on_destroy {
            let detail = format!("As with Helm, only a hook's deletion policy removes it:\n{}", list(remaining.iter()));
            call.warn("The chart's hooks are left in place", detail);
        }
        Ok(())
    }

    /// After an import or a move the state has no nonce, although the bundle is this resource's.
    pub(super) async fn nonce_to_destroy(&self, cluster: &Cluster, origin: Origin) -> Result<Nonce, Error> {
        let nonce = match origin {
            Origin::Imported => self.on(cluster).nonce().await?,
            // The first apply has failed, if there is an inventory.
            Origin::Helm if !self.on(cluster).is_installed().await? => self.on(cluster).nonce().await?,
            _ => self.common.nonce(),
        };
        Ok(nonce.unwrap_or_default())
    }
}

/// A failed create returns no state, so its error must name what it leaves.
fn explain_create(error: Error) -> Diagnostic {
    let left = match &error {
        Error::Members { written, .. } if !written.is_empty() => format!(
            "Nothing was deleted. The inventory and these objects stay in the cluster. {NO_STATE}\n{}",
            list(written.iter())
        ),
        Error::NotReady { .. } | Error::Hook { .. } => {
            format!("The inventory, and the objects that were applied, stay in the cluster. {NO_STATE}")
        }
        _ => return error.explain(),
    };
    error.explain().and(left)
}

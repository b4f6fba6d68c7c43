//! Runs a chart's hooks as Helm does. They are no members: no drift is seen in them, and no prune deletes them.

use std::fmt;

use serde_json::json;

use super::{Bundle, Error, wait::briefly};
use crate::{
    Apply, Cluster, Nonce, Object,
    deletion::{self, Reason, Verdict},
    owned::{self, Claim, Holder, MANAGER, Mark, NONCE, is_precious},
    readiness::has_finished,
};

const EVENTS: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
const POLICIES: &str = "helm.sh/hook-delete-policy";

/// What happens to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are Helm's")]
pub enum Operation {
    Install,
    Upgrade,
    Delete,
}

/// When hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Before the members are written or deleted.
    Pre(Operation),
    /// After that.
    Post(Operation),
}

/// As a hook's annotation spells it.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Pre(operation) | Self::Post(operation)) = self;
        let operation = match operation {
            Operation::Install => "install",
            Operation::Upgrade => "upgrade",
            Operation::Delete => "delete",
        };
        write!(f, "{}-{operation}", if matches!(self, Self::Pre(_)) { "pre" } else { "post" })
    }
}

impl Event {
    /// The hooks that run then, in their order: by weight, and then by name.
    pub fn hooks(self, all: &[Object]) -> Vec<&Object> {
        let mut due: Vec<_> = all.iter().filter(|hook| lists(hook, EVENTS, &self.to_string())).collect();
        let weight = |hook: &Object| hook.annotation(WEIGHT).and_then(|weight| weight.parse().ok()).unwrap_or(0_i64);
        due.sort_by_key(|hook| (weight(hook), hook.name()));
        due
    }
}

/// Whether the object is a hook.
pub fn is_hook(object: &Object) -> bool {
    object.annotation(EVENTS).is_some()
}

/// Whether it is a hook that neither an install nor an upgrade would make, such as a test.
pub fn is_dormant(object: &Object) -> bool {
    let events = ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"];
    is_hook(object) && !events.iter().any(|event| lists(object, EVENTS, event))
}

fn runs(hook: &Object) -> bool {
    hook.is("batch", "Job") || hook.is("", "Pod")
}

fn lists(hook: &Object, annotation: &str, word: &str) -> bool {
    hook.annotation(annotation).is_some_and(|all| all.split(',').any(|it| it.trim().eq_ignore_ascii_case(word)))
}

impl Bundle<'_> {
    /// Makes each hook that is due, and waits for a Job or a Pod to end before the next.
    pub(super) async fn run_hooks(&self, hooks: &[Object], event: Event) -> Result<(), Error> {
        let (mut succeeded, mut outcome) = (Vec::new(), Ok(()));
        for hook in event.hooks(hooks) {
            // The bundle may have had the hook's namespace among its members.
            if event == Event::Post(Operation::Delete) && self.has_lost_namespace(hook).await? {
                continue;
            }
            let stored = self.make_hook(hook).await?;
            if runs(&stored)
                && let Err(error) = self.await_member(&stored, has_finished).await
            {
                outcome = Err(Error::Hook { event, failure: self.unready(&stored, &error).await.into() });
                if lists(hook, POLICIES, "hook-failed") {
                    self.delete_hook(&briefly(self.cluster), &stored).await?;
                }
                break;
            }
            succeeded.push(stored);
        }
        let cluster = if outcome.is_ok() { self.cluster.clone() } else { briefly(self.cluster) };
        for stored in succeeded.iter().rev().filter(|stored| lists(stored, POLICIES, "hook-succeeded")) {
            self.delete_hook(&cluster, stored).await?;
        }
        outcome
    }

    /// Marks what Helm has left of these hooks, so that they can be made anew.
    pub(super) async fn take_hooks(&self, hooks: &[Object]) -> Result<(), Error> {
        for hook in hooks {
            let live = self.cluster.find(&hook.reference()).await?;
            if let Some(live) = live.filter(|live| is_hook(live) && Mark::of(live).is_none()) {
                let metadata = json!({ "uid": live.uid(), "annotations": { NONCE: self.hook_nonce() } });
                self.cluster.merge(&live.reference(), "", &json!({ "metadata": metadata }), Apply::by(MANAGER)).await?;
            }
        }
        Ok(())
    }

    /// The hooks of this bundle that are in the cluster.
    pub async fn remaining_hooks(&self, hooks: &[Object]) -> Result<Vec<Object>, Error> {
        let mut remaining = Vec::new();
        for hook in hooks {
            remaining.extend(self.cluster.find(&hook.reference()).await?.filter(|it| self.hook_claim(it).holds(it)));
        }
        Ok(remaining)
    }

    async fn make_hook(&self, hook: &Object) -> Result<Object, Error> {
        let (kind, mut hook) = (self.cluster.await_kind(hook.api_version(), hook.kind()).await?, hook.clone());
        hook.place(kind.namespaced, "default");
        Mark::Resource(self.hook_nonce()).put_on(&mut hook);
        if let Some(mut live) = self.cluster.find(&hook.reference()).await? {
            if !self.hook_claim(&live).holds(&live) {
                return Err(owned::Error::Foreign(live.id().into(), Holder::find(self.cluster, &live).await).into());
            }
            // If it were kept, its last result would pass for that of this run.
            if runs(&live)
                && let Some(Reason::Annotation(key)) = Reason::of(&live)
            {
                let patch = json!({ "metadata": { "uid": live.uid(), "annotations": { key: null } } });
                live = self.cluster.merge(&live.reference(), "", &patch, Apply::by(MANAGER)).await?;
            }
            self.delete_hook(self.cluster, &live).await?;
        }
        Ok(self.cluster.apply(&hook, Apply::by(MANAGER).forced()).await?)
    }

    /// A hook that holds data, or that asks to be kept, stays.
    async fn delete_hook(&self, cluster: &Cluster, live: &Object) -> Result<(), Error> {
        let claim = self.hook_claim(live);
        if !is_precious(live) && deletion::verdict(&claim, live) == Verdict::Delete {
            deletion::start(cluster, &claim, live).await?.finish(cluster).await?;
        }
        Ok(())
    }

    async fn has_lost_namespace(&self, hook: &Object) -> Result<bool, Error> {
        let Some(name) = hook.namespace() else { return Ok(false) };
        match self.cluster.get(&crate::ObjectRef::new("v1", "Namespace", None, name)).await {
            Err(error) if error.code() == Some(403) => Ok(false),
            namespace => Ok(namespace?.is_none()),
        }
    }

    /// The object was a member if the bundle had the chart's rendered text before.
    fn hook_claim(&self, live: &Object) -> Claim {
        let as_member = Mark::of(live).filter(|mark| *mark == Mark::Bundle(self.id()));
        Claim::by_mark(as_member.unwrap_or_else(|| Mark::Resource(self.hook_nonce())))
    }

    fn hook_nonce(&self) -> Nonce {
        format!("hook-of-{}", self.id()).as_str().into()
    }
}

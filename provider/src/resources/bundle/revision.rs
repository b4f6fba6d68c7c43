//! What a change is to bring about: the objects, and which hooks run.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use kubesync_objects::{
    Cluster, Object, ObjectId,
    bundle::{Memory, Operation, Record, Rendering, is_hook},
    random::{MORE_SAMPLES, Randomness, Settled},
};
use kubesync_plugin::{Diagnostic, Result};
use kubesync_source::helm::Package;

use super::{
    Bundle,
    chart::{Helm, Release, Rendered},
    former::{Former, Origin},
    source::Source,
};
use crate::{
    Call,
    common::Private,
    explain::{Explain, list},
};

#[derive(Default)]
pub struct Revision {
    pub rendering: Rendering,
    /// Which hooks run. A repair of drift runs none.
    pub operation: Option<Operation>,
    /// The fields that the chart makes up.
    pub random: Settled,
    /// The members will have other names at the apply.
    pub has_random_members: bool,
    /// The hooks will.
    pub has_random_hooks: bool,
}

/// The revisions that this process has planned, compressed.
#[derive(Default)]
pub struct Planned(Mutex<HashMap<Key, (Record, Option<Operation>)>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    cluster: Option<String>,
    inventory: Option<ObjectId>,
    digest: Option<String>,
}

impl Planned {
    pub(super) fn keep(&self, bundle: &Bundle, revision: &Revision) -> Result<()> {
        let planned = (Record::of(&revision.rendering).map_err(Diagnostic::bug)?, revision.operation);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(Self::key(bundle), planned);
        Ok(())
    }

    pub(super) fn take(&self, bundle: &Bundle) -> Option<(Record, Option<Operation>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&Self::key(bundle))
    }

    fn key(bundle: &Bundle) -> Key {
        let [cluster, digest] = [&bundle.common.cluster, &bundle.digest].map(|it| it.get().cloned());
        Key { cluster, inventory: bundle.inventory(), digest }
    }
}

impl Bundle {
    /// None while the objects cannot be told. A chart needs the cluster, and what was there before.
    pub(super) async fn revise(
        &self,
        source: Source,
        prior: Option<&Self>,
        present: Option<(&Cluster, &Former)>,
        call: &mut Call,
    ) -> Result<Option<Revision>> {
        let (package, helm, (cluster, former)) = match (source, self.helm.get(), present) {
            (Source::Text(text), ..) => {
                if !text.left_out.is_empty() {
                    let detail = "Helm would make these only for a test, a rollback or an uninstall. To run a chart's \
                                  hooks, give it in a `helm` block.";
                    call.warn("Hooks are left out", format!("{detail}\n{}", list(text.left_out.iter())));
                }
                let rendering = Rendering { members: text.members, ..Rendering::default() };
                return Ok(Some(Revision { rendering, ..Revision::default() }));
            }
            (Source::Chart(package), Some(helm), Some(present)) => (package, helm, present),
            _ => return Ok(None),
        };
        let is_same = prior.is_some_and(|prior| prior.digest == self.digest);
        if is_same && former.origin == Origin::Applied {
            return Ok(Some(Revision { rendering: former.rendering.clone(), ..Revision::default() }));
        }
        let package = match package {
            Some(package) => package,
            None => helm.fetch(call).await.map_err(|error| error.at("helm"))?,
        };
        let rotates = prior.and_then(|prior| prior.helm.get()).is_some_and(|prior| prior.rotation != helm.rotation);
        let mut revision = self.render(helm, &package, cluster, former, rotates, call).await?;
        revision.operation = revision.operation.filter(|_| !is_same && self.runs_hooks());
        Ok(Some(revision))
    }

    async fn render(
        &self,
        helm: &Helm,
        package: &Package,
        cluster: &Cluster,
        former: &Former,
        rotates: bool,
        call: &Call,
    ) -> Result<Revision> {
        let is_upgrade = match former.origin {
            Origin::Nothing => {
                let takes_over = self.ownership.terms().adopt && Private::<Memory>::of_replaced(call)?.is_none();
                takes_over && self.on(cluster).is_installed().await.map_err(Explain::explain)?
            }
            Origin::Helm => !former.rendering.members.is_empty(),
            Origin::Applied | Origin::Imported | Origin::Lost => true,
        };
        let release =
            Release { cluster, name: self.name.text().unwrap_or_default(), namespace: self.namespace(), is_upgrade };
        let Rendered { objects: [first, second], credentials } = helm.render(package, &release, call).await?;
        let (mut objects, again) = (self.shape(first)?, self.shape(second)?);
        let names =
            |all: &[Object], hooks| all.iter().filter(|it| is_hook(it) == hooks).map(Object::id).collect::<Vec<_>>();
        let [has_random_members, has_random_hooks] = [false, true].map(|it| names(&objects, it) != names(&again, it));

        let mut randomness = Randomness::between(&objects, &again);
        let mut earlier = HashMap::new();
        for position in randomness.positions().into_iter().filter(|_| !rotates) {
            earlier.extend(earlier_self(&objects[position], former, cluster).await?.map(|it| (position, it)));
        }
        for _ in 0..MORE_SAMPLES / 2 {
            if randomness.is_in_doubt(&earlier) {
                for sample in helm.render(package, &release, call).await?.objects {
                    randomness.add_sample(&objects, &self.shape(sample)?);
                }
            }
        }
        let random = randomness.settle(&mut objects, &earlier);

        let (hooks, members) = objects.into_iter().partition(is_hook);
        Ok(Revision {
            rendering: Rendering { members, hooks, credentials },
            operation: Some(if is_upgrade { Operation::Upgrade } else { Operation::Install }),
            random,
            has_random_members,
            has_random_hooks,
        })
    }
}

/// The object as it was last rendered. Failing that, the live one: an apply that failed may have written its password.
async fn earlier_self(object: &Object, former: &Former, cluster: &Cluster) -> Result<Option<Object>> {
    let Rendering { members, hooks, .. } = &former.rendering;
    match members.iter().chain(hooks).find(|it| it.name() == object.name() && it.id() == object.id()) {
        Some(rendered) if matches!(former.origin, Origin::Applied | Origin::Helm) => Ok(Some(rendered.clone())),
        _ => cluster.find(&object.reference()).await.map_err(Explain::explain),
    }
}

//! The steps that change objects by hand, and those that wait for them.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use futures::StreamExt as _;
use kubesync_objects::{Apply, Change, Object, ObjectId, Precondition, readiness::Rules};

use super::{Stop, stage::Stage};
use crate::scenario::Partial;

/// The field manager of what a scenario applies by hand.
const BY_HAND: Apply<'_> = Apply::by("kubesync-scenario").forced();
/// Between looks for a kind that is not served. Discovery cannot be watched.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(50);

/// The selected objects, as a watch last reported them.
#[derive(Default)]
pub struct View(pub BTreeMap<ObjectId, Object>);

impl View {
    pub fn update(&mut self, change: Change) {
        match change {
            Change::Listed(all) => self.0 = all.into_iter().map(|object| (object.id(), object)).collect(),
            Change::Applied(object) => drop(self.0.insert(object.id(), object)),
            Change::Deleted(object) => drop(self.0.remove(&object.id())),
            Change::Broken(_) => {}
        }
    }
}

impl Stage<'_> {
    pub async fn apply(&mut self, objects: &[Object]) -> Result<(), Stop> {
        for object in objects {
            let mut object = object.clone();
            self.repos.fill(object.json_mut())?;
            object.fold_string_data().map_err(Stop::failed)?;
            if self.is_defined(&object) {
                self.cluster.await_kind(object.api_version(), object.kind()).await?;
            }
            self.claim(&[&object]).await?;
            let stored = self.cluster.apply(&object, BY_HAND).await?;
            if stored.defined_kind().is_some() {
                self.cluster.await_ready(&stored, Rules::Strict).await?;
            }
        }
        Ok(())
    }

    pub async fn delete(&mut self, objects: &[Object]) -> Result<(), Stop> {
        for object in objects {
            let live = self.cluster.get(&object.reference()).await?;
            let live = live.ok_or_else(|| Stop::failed(format_args!("{object} does not exist")))?;
            self.claims.permit(&live)?;
            self.cluster.delete(&live.reference(), Precondition::SameObject(&live)).await?;
        }
        Ok(())
    }

    pub async fn expect(&self, partial: &Partial) -> Result<(), Stop> {
        let partial = self.filled(partial)?;
        self.observe(&partial, |selected| partial.expect(selected?)).await
    }

    /// Objects go with their CRD. Any other kind that is not served is more likely misspelt.
    pub async fn gone(&self, partial: &Partial) -> Result<(), Stop> {
        let mut partial = self.filled(partial)?;
        match self.cluster.kind(partial.object.api_version(), partial.object.kind()).await {
            // The objects may live on in another version.
            Err(error) if error.is_unknown_kind() && self.is_defined(&partial.object) => {
                if let Ok(served) = self.cluster.kind_in_group(partial.object.group(), partial.object.kind()).await {
                    partial.object.json_mut()["apiVersion"] = served.api_version.into();
                }
            }
            kind => drop(kind?),
        }
        self.observe(&partial, |selected| partial.gone(selected.unwrap_or_default())).await
    }

    pub fn filled(&self, partial: &Partial) -> Result<Partial, Stop> {
        let mut partial = partial.clone();
        self.repos.fill(partial.object.json_mut())?;
        Ok(partial)
    }

    fn is_defined(&self, object: &Object) -> bool {
        self.claims.defined_kinds.contains(&(object.group().to_owned(), object.kind().to_owned()))
    }

    /// Watches the selected objects until `judge` accepts them. While their kind is not served, it is told that.
    async fn observe(
        &self,
        partial: &Partial,
        judge: impl Fn(Result<&[&Object], String>) -> Result<(), String>,
    ) -> Result<(), Stop> {
        let (api_version, kind) = (partial.object.api_version(), partial.object.kind());
        let mut last = None;
        let watching = async {
            let mut holds =
                |selected: Result<&[&Object], String>| judge(selected).map_err(|words| last = Some(words)).is_ok();
            loop {
                match self.cluster.kind(api_version, kind).await {
                    Ok(kind) => {
                        let (mut changes, mut view) =
                            (pin!(self.cluster.watch(&kind, &partial.selector())), View::default());
                        while let Some(change) = changes.next().await {
                            match change {
                                Change::Broken(error) if error.is_not_found() => break,
                                Change::Broken(error) if matches!(error.code(), Some(400 | 401 | 403 | 405)) => {
                                    return Err(error.into());
                                }
                                Change::Broken(_) => continue,
                                change => view.update(change),
                            }
                            if holds(Ok(&view.0.values().collect::<Vec<_>>())) {
                                return Ok(());
                            }
                        }
                        self.cluster.forget_kinds(api_version).await;
                    }
                    Err(error) if !error.is_unknown_kind() && error.expired.is_none() => return Err(error.into()),
                    Err(error) if error.is_unknown_kind() && holds(Err(error.cause.to_string())) => return Ok(()),
                    Err(_) => {}
                }
                tokio::time::sleep(DISCOVERY_PAUSE).await;
            }
        };
        self.cluster.deadline().run(watching).await.unwrap_or_else(|expired| {
            Err(match last {
                Some(words) => Stop::unmet(expired, &words),
                None => Stop::broken(anyhow::anyhow!("the API server has not answered ({expired})")),
            })
        })
    }
}

//! Takes all that a scenario made off the cluster.

use std::{
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    time::Duration,
};

use kubesync_objects::{
    Apply, Error, Kind, Object, ObjectId, Precondition, Selector,
    apply::{Outcome, delete, prune_all},
    concurrently,
};
use serde_json::json;

use crate::{
    error::{Result, StepError},
    scene::Scene,
    steps::Action,
    subjects::Subjects,
};

const WRITE: Apply<'_> = Apply::by("kubesync");
/// A controller may make an object just as its owner goes. One that goes on doing so spoils the cluster.
const MAX_SWEEPS: usize = 5;
const POLICY_INTERVAL: Duration = Duration::from_millis(500);

/// Goes on after a part has failed, so that as little as possible is left, and gives the first failure.
///
/// From a cluster that `is_spent`, only what may be outside it is removed.
pub async fn clean_up(scene: &mut Scene, subjects: &Subjects, limit: Duration, is_spent: bool) -> Result<()> {
    scene.allow(limit);
    let outside = Action::clean_up(scene).await;
    if is_spent {
        return outside;
    }
    scene.allow(limit);
    let removed = remove_own_objects(scene, subjects).await;
    // The next scenario may define the same kinds otherwise.
    for target in &scene.created.named {
        let ObjectId { group, kind, .. } = target.id();
        if scene.created.defined_kinds.contains(&(group, kind)) {
            scene.cluster.forget_kinds(&target.api_version).await;
        }
    }
    outside.and(removed)
}

/// The live objects that the scenario made: by hand, or through what is under test.
pub async fn own_objects(scene: &Scene, subjects: &Subjects) -> Result<Vec<Object>, Error> {
    let mut own = scene.read_all(scene.created.named.iter().collect()).await?;
    for system in subjects.systems() {
        own.extend(system.inventory(scene).await?);
    }
    let unnamed: Vec<_> = unnamed_objects(scene, &own).await?.iter().map(Object::reference).collect();
    own.extend(scene.read_all(unnamed.iter().collect()).await?);
    Ok(own.into_iter().map(|object| (object.id(), object)).collect::<BTreeMap<_, _>>().into_values().collect())
}

async fn remove_own_objects(scene: &Scene, subjects: &Subjects) -> Result<()> {
    let failed = StepError::failed;
    let mut own = own_objects(scene, subjects).await.map_err(failed)?;
    for system in subjects.systems() {
        tokio::select! {
            outcome = system.let_go(scene) => outcome.map_err(failed)?,
            Err(error) = lift_policies(scene, &own) => return Err(failed(error)),
        }
    }
    // An engine may have created more before it let go.
    let unseen = scene.created.named.iter().filter(|target| !own.iter().any(|object| object.reference() == **target));
    let mut late = scene.read_all(unseen.collect()).await.map_err(failed)?;
    late.retain(|object| !own.iter().any(|seen| seen.uid() == object.uid()));
    own.extend(late);

    let mut removed = Vec::new();
    for _ in 0..MAX_SWEEPS {
        let namespaces: Vec<_> = own.extract_if(.., |it| scene.site.is_disposable && it.is("", "Namespace")).collect();
        remove(scene, &own).await.map_err(failed)?;
        remove_namespaces(scene, &namespaces).await.map_err(failed)?;
        removed.extend(own.into_iter().chain(namespaces));
        own = unnamed_objects(scene, &removed).await.map_err(failed)?;
        if own.is_empty() {
            return Ok(());
        }
    }
    Err(StepError::failed(format_args!("something goes on making {}", kubesync_scenario::listing(&own))))
}

/// A policy that the scenario made may forbid the writes by which an engine lets go. If it is synced, it comes back
/// until the engine has begun to, so it is deleted again and again.
async fn lift_policies(scene: &Scene, own: &[Object]) -> Result<Infallible, Error> {
    let policies = own.iter().filter(|it| scene.site.is_disposable && it.group() == "admissionregistration.k8s.io");
    loop {
        tokio::time::sleep(POLICY_INTERVAL).await;
        for policy in policies.clone() {
            scene.cluster.delete(&policy.reference(), Precondition::None).await?;
        }
    }
}

/// The metadata of what scripts and controllers have created, apart from `known`.
///
/// On a cluster of our own, that is all that is new and has no owner, and all that it or `known` owns. Elsewhere, others
/// are at work too, so nothing is.
async fn unnamed_objects(scene: &Scene, known: &[Object]) -> Result<Vec<Object>, Error> {
    if !scene.site.is_disposable || !scene.created.may_be_more {
        return Ok(Vec::new());
    }
    let mut kinds = scene.cluster.all_kinds().await?;
    kinds.retain(|kind| {
        is_deletable(kind)
            && !["Event", "Lease", "Endpoints", "IPAddress", "CertificateSigningRequest"].contains(&kind.name.as_str())
    });
    let mut uids: HashSet<_> = known.iter().map(|object| object.uid().to_owned()).collect();
    let mut recent = list_all(scene, kinds.iter()).await?;
    let is_systems = |object: &Object| {
        object.namespace().is_some_and(|it| {
            ["kube-", "config-management-", "resource-group-"].iter().any(|prefix| it.starts_with(prefix))
        }) || object.name().starts_with("configsync.gke.io:")
            || (object.is("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
                && object.name().starts_with("kubesync-"))
            || matches!(
                (object.kind(), object.name()),
                ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
            )
    };
    recent.retain(|object| scene.created.is_recent(object) && !is_systems(object) && !uids.contains(object.uid()));
    let mut unnamed = Vec::new();
    loop {
        let is_ours = |object: &mut Object| match object.json()["metadata"]["ownerReferences"].as_array() {
            Some(owners) => owners.iter().any(|owner| owner["uid"].as_str().is_some_and(|uid| uids.contains(uid))),
            None => true,
        };
        let found: Vec<_> = recent.extract_if(.., is_ours).collect();
        if found.is_empty() {
            return Ok(unnamed);
        }
        uids.extend(found.iter().map(|object| object.uid().to_owned()));
        unnamed.extend(found);
    }
}

fn is_deletable(kind: &Kind) -> bool {
    ["list", "delete"].iter().all(|wanted| kind.verbs.iter().any(|verb| verb == wanted))
}

async fn list_all(scene: &Scene, kinds: impl Iterator<Item = &Kind>) -> Result<Vec<Object>, Error> {
    let everywhere = Selector::default();
    let lists = concurrently(kinds.map(|kind| scene.cluster.list_metadata(kind, &everywhere)).collect()).await;
    Ok(lists.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

/// On a cluster of our own, no finalizer is waited for but a CRD's.
async fn remove(scene: &Scene, objects: &[Object]) -> Result<(), Error> {
    let (cluster, is_disposable) = (&scene.cluster, scene.site.is_disposable);
    let remove = |position: usize| {
        let object = &objects[position];
        async move {
            let lingers = delete(cluster, object).await?;
            if lingers && is_disposable && !object.is("apiextensions.k8s.io", "CustomResourceDefinition") {
                // A policy that has just been deleted may still be in force.
                let patch = json!({ "metadata": { "finalizers": null } });
                while cluster.merge(&object.reference(), "", &patch, WRITE).await.is_err_and(|it| it.is_denial())
                    && !cluster.deadline().is_over()
                {
                    tokio::time::sleep(crate::wait::SHORT_PAUSE).await;
                }
            }
            Ok(lingers)
        }
    };
    let failed = |outcome| if let Outcome::Failed(error) = outcome { Some(error) } else { None };
    prune_all(&scene.cluster, objects, true, remove).await.into_iter().find_map(failed).map_or(Ok(()), Err)
}

/// Does the namespace controller's work, as that waits five seconds before it begins.
async fn remove_namespaces(scene: &Scene, namespaces: &[Object]) -> Result<(), Error> {
    if namespaces.is_empty() {
        return Ok(());
    }
    for namespace in namespaces {
        delete(&scene.cluster, namespace).await?;
    }
    let discover = async || {
        Ok(scene.cluster.all_kinds().await?.into_iter().filter(|it| it.namespaced && is_deletable(it)).collect())
    };
    let mut contents = list_all(scene, scene.site.deletable_kinds.get_or_try_init(discover).await?.iter()).await?;
    contents.retain(|object| namespaces.iter().any(|own| object.namespace() == Some(own.name())));
    remove(scene, &contents).await?;
    for namespace in namespaces {
        let (uri, name) = (format!("/api/v1/namespaces/{}/finalize", namespace.name()), namespace.name());
        let emptied = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        match scene.cluster.call(http::Method::PUT, &uri, Some(&emptied)).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => scene.cluster.await_gone(namespace).await?,
        }
    }
    Ok(())
}

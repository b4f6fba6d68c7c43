//! Syncs a folder onto a testbed.

use std::{collections::HashSet, time::Duration};

use kubesync_api::{
    duration::GoDuration,
    keys::{ASSUME_READY, DEPENDS_ON, SYSTEM_NAMESPACE},
    sync::{Condition, ErrorResource, SourceFormat, Stage, SyncError, SyncKind, SyncObject, Verdict},
};
use kubesync_engine::passes::{Code, Plan};
use kubesync_infra::git::DEFAULT_BRANCH;
use kubesync_objects::{Apply, Deadline, Object, ObjectRef, order::Order, readiness};
use kubesync_scenario::{Capability, RepoName, placeholder::RepoField};
use serde_json::json;

use super::{Problem, Verification, admission, folder::Revision, kinds, remarks};
use crate::{
    EnginePlan, Suite,
    clean_up::clean_up,
    created::namespace,
    error::{Result, StepError},
    scene::Scene,
    snapshot::Snapshot,
    steps::apply::apply_all,
    system::engine::syncs,
    testbed::Testbed,
};

/// How long errors that a retry could mend are given to go away.
const HEALING_TIME: Duration = Duration::from_secs(2);
/// A cluster that takes longer to clean is replaced.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(30);
/// Deleting more CRDs than this takes longer than making a new cluster.
const MAX_CRDS_TO_DELETE: usize = 20;
const RBAC: &str = "rbac.authorization.k8s.io";
/// The errors that tell of this machine, and not of the folder, once the passes have read it.
const OF_THE_MACHINE: [Code; 3] = [Code::ApiServer, Code::Fetch, Code::RenderingInternal];
/// The real Config Sync reports this while it turns rendering on.
const TRANSIENT: &str = "2016";

type Errors = Vec<(Stage, SyncError)>;

impl Verification<'_> {
    /// Completes the findings on a testbed. If it is `wanted_again`, cleans it, and tells whether it is as it was.
    pub async fn sync(&mut self, testbed: &Testbed, wanted_again: bool) -> bool {
        let mut is_clean = false;
        let synced = async {
            let mut scene = testbed.new_scene().await?;
            let outcome = Box::pin(self.sync_in(&mut scene, testbed, wanted_again)).await;
            is_clean = outcome.is_ok() && wanted_again && Box::pin(self.clean(&mut scene, testbed)).await;
            outcome
        };
        if let Err(error) = synced.await {
            self.findings.unjudged = Some(error.failure().to_string());
        }
        self.findings.used_cluster = true;
        self.findings.redact(&self.folder.secrets);
        is_clean
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.earlier.iter().chain(&self.now).flat_map(|plan| &plan.objects)
    }

    fn withheld(&self) -> impl Iterator<Item = &Object> {
        self.earlier.iter().chain(&self.now).flat_map(|plan| &plan.withheld)
    }

    async fn sync_in(&mut self, scene: &mut Scene, testbed: &Testbed, wanted_again: bool) -> Result<()> {
        let (folder, id) = (self.folder, &self.settings.sync);
        let has_pods = testbed.plan.lacks(Capability::Pods, &Suite::default()).is_none();
        scene.allow(self.settings.timeout);
        testbed.subjects.engine()?.name_cluster(scene, self.cluster_name).await?;
        self.prepare(scene).await?;
        if wanted_again {
            scene.before_writing(&self.objects().chain(self.withheld()).collect::<Vec<_>>()).await?;
        }

        // Of a revision that the passes refuse, nothing would be applied.
        let earlier = folder.earlier.as_ref().filter(|_| self.earlier.is_some());
        let mut commit = push(scene, testbed, earlier.unwrap_or(&folder.now)).await?;
        self.create_sync(scene, testbed, has_pods).await?;
        let mut before = Snapshot::default();
        if let Some(earlier) = earlier {
            let errors = self.settled(scene, &commit).await?;
            before = syncs::members(scene, id).await?.into_iter().collect();
            self.findings.earlier_is_unknown = self.leaves_with_errors(&errors, &before);
            self.findings.earlier_errors = errors.into_iter().map(|error| earlier.problem(error)).collect();
            if self.objects().any(admission::is_policy) {
                admission::await_policies(&scene.cluster).await?;
            }
            commit = push(scene, testbed, &folder.now).await?;
        }
        let mut errors = self.settled(scene, &commit).await?;
        if self.objects().any(admission::is_policy) {
            // What got in ahead of a policy would be refused at the next commit, which writes every object again.
            admission::await_policies(&scene.cluster).await?;
            let commit = push(scene, testbed, &folder.now).await?;
            let mut again = self.settled(scene, &commit).await?;
            let [waited, waits] = [&errors, &again].map(|errors| self.waits_for_a_webhook(errors));
            again.retain(|(_, error)| !waits(error));
            errors.retain(|(_, error)| waited(error));
            errors.extend(again);
            self.warn_of_denied_creations(scene, &before).await;
        }

        let after: Snapshot = syncs::members(scene, id).await?.into_iter().collect();
        let mut changes = before.changes_to(&after);
        let left: Vec<_> = changes.removed.iter().filter_map(|id| before.get(id)).map(Object::reference).collect();
        let staying: Snapshot = scene.read_all(left.iter().collect()).await?.into_iter().collect();
        self.findings.released = changes.removed.extract_if(.., |id| staying.get(id).is_some()).collect();
        self.findings.changes = changes;
        if !has_pods {
            self.note_what_needs_pods(scene).await?;
        }
        self.judge(scene, testbed, errors, has_pods).await
    }

    /// Installs the CRDs and the stand-ins, and gives a RepoSync its namespace and its rights.
    async fn prepare(&mut self, scene: &mut Scene) -> Result<()> {
        let (cluster, id) = (scene.cluster.clone(), &self.settings.sync);
        apply_all(scene, &cluster, self.settings.crds.clone()).await?;
        let mut rules = Vec::new();
        for (crd, checks_nothing) in self.kinds.stand_ins() {
            let (group, kind) = crd.defined_kind().unwrap_or_default();
            // A Repo or a selector is used up by the passes, and never reaches the cluster.
            if !self.objects().chain(self.withheld()).any(|object| object.is(group, kind)) {
                continue;
            }
            // A kind that no CRD could define stays unknown.
            let is_possible = cluster.apply(&crd, Apply::by("kubesync").dry()).await.is_ok();
            if is_possible && cluster.served_in_group(group, kind).await?.is_none() {
                apply_all(scene, &cluster, vec![crd.clone()]).await?;
                self.findings.unchecked.extend(checks_nothing.then(|| format!("{kind}.{group}")));
                rules.push(json!({ "apiGroups": [group], "resources": [crd.json()["spec"]["names"]["plural"]], "verbs": ["*"] }));
            }
        }
        if id.kind == SyncKind::RootSync {
            return Ok(());
        }

        if !self.findings.unchecked.is_empty() {
            let (role, kinds) = (&self.settings.role, self.findings.unchecked.join(", "));
            let text = format!(
                "the RepoSync is assumed to have all rights on {kinds}; the role {role} gives none, unless your clusters add them to it"
            );
            self.findings.warnings.extend((role != "cluster-admin").then(|| text.into()));
        }
        let role = ObjectRef::new(&format!("{RBAC}/v1"), "ClusterRole", None, &self.settings.role);
        if cluster.get(&role).await?.is_none() {
            return Err(StepError::failed(format_args!(
                "an empty cluster has no {role}; --role must name one that it has"
            )));
        }
        // The rules of a role such as `edit` are filled in by a controller.
        let has_rules = |live: Option<&Object>| {
            live.and_then(|it| it.json()["rules"].get(0)).map(drop).ok_or_else(|| format!("{role} has no rules"))
        };
        cluster.wait(&role, has_rules).await?;
        let in_namespace =
            |kind, name: &str| Object::new(&ObjectRef::new(&role.api_version, kind, Some(&id.namespace), name));
        let bind = |kind, name: &str| {
            let mut binding = in_namespace("RoleBinding", &format!("kubesync:{kind}"));
            binding.json_mut()["roleRef"] = json!({ "apiGroup": RBAC, "kind": kind, "name": name });
            binding.json_mut()["subjects"] =
                json!([{ "kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": id.reconciler() }]);
            binding
        };
        let mut assumed = in_namespace("Role", "kubesync:assumed");
        assumed.json_mut()["rules"] = rules.into();
        let objects = [
            Object::new(&namespace(&id.namespace)),
            bind("ClusterRole", &role.name),
            bind("Role", assumed.name()),
            assumed,
        ];
        apply_all(scene, &cluster, objects.into()).await.map(drop)
    }

    async fn create_sync(&self, scene: &mut Scene, testbed: &Testbed, has_pods: bool) -> Result<()> {
        let period = if testbed.subjects.engine()?.host().is_local() { "100ms" } else { "1s" };
        let repo = scene.repos.field(&RepoName::default(), RepoField::Url).map_err(StepError::failed)?;
        let mut sync = Object::new(&(&self.settings.sync).into());
        sync.json_mut()["spec"] = json!({
            "sourceFormat": if self.folder.format == SourceFormat::Hierarchy { "hierarchy" } else { "unstructured" },
            "git": { "repo": repo, "branch": DEFAULT_BRANCH, "dir": self.folder.dir, "auth": "none", "period": period },
            "override": {
                "reconcileTimeout": GoDuration::from(self.settings.reconcile_timeout).to_string(),
                "enableShellInRendering": self.settings.has_shell,
            },
        });
        if !has_pods {
            sync.set_annotation(ASSUME_READY, "true");
        }
        syncs::create(scene, sync).await
    }

    /// Waits until an attempt at the commit has ended, and gives the errors that last.
    async fn settled(&self, scene: &mut Scene, commit: &str) -> Result<Errors> {
        scene.allow(self.settings.timeout);
        let ended = |live: Option<&Object>| {
            let sync: SyncObject = live.ok_or("the sync is gone")?.parse().map_err(|error| error.to_string())?;
            let is_at_work = sync.status.condition(Condition::SYNCING).is_some_and(Condition::holds);
            match sync.verdict(Some(commit)) {
                Verdict::Synced { .. } => Ok(Vec::new()),
                Verdict::Failed(errors) if !is_at_work && errors.iter().all(|(_, it)| it.code != TRANSIENT) => {
                    Ok(errors)
                }
                verdict => Err(format!("the sync has not ended: {verdict}")),
            }
        };
        let target = (&self.settings.sync).into();
        let errors = scene.cluster.wait(&target, ended).await?;
        let may_heal = |(stage, error): &(Stage, SyncError)| {
            *stage == Stage::Sync || OF_THE_MACHINE.iter().chain([&Code::UnknownKind]).any(|code| code.matches(error))
        };
        if errors.iter().any(may_heal) {
            let changed = |live: Option<&Object>| {
                ended(live).and_then(|now| if now == errors { Err(String::new()) } else { Ok(()) })
            };
            scene.cluster.within(Deadline::after(HEALING_TIME)).wait(&target, changed).await.ok();
            return Ok(scene.cluster.wait(&target, ended).await?);
        }
        Ok(errors)
    }

    /// Admission comes before the check for a namesake, so a dry run shows what a policy says of an object that exists.
    async fn warn_of_denied_creations(&mut self, scene: &Scene, before: &Snapshot) {
        let user = format!("system:serviceaccount:{SYSTEM_NAMESPACE}:{}", self.settings.sync.reconciler());
        let reconciler = scene.cluster.impersonating(&user).once();
        for object in self.now.iter().flat_map(|plan| &plan.objects).filter(|it| before.get(&it.id()).is_none()) {
            let Ok(Some(mut live)) = scene.cluster.get(&object.reference()).await else { continue };
            live.remove_server_fields();
            if reconciler.create(&live, Apply::by("kubesync").dry()).await.is_err_and(|error| error.is_denial()) {
                let text =
                    format!("{object} got in ahead of an admission policy, which would not let it be created again");
                self.findings.warnings.push(remarks::about(&self.folder.now, object, text));
            }
        }
    }

    async fn note_what_needs_pods(&mut self, scene: &Scene) -> Result<()> {
        let Some(Plan { objects, .. }) = &self.now else { return Ok(()) };
        let needs = Order::of(objects).map(|order| order.needs).unwrap_or_default();
        let dependents = objects.iter().zip(needs).filter(|(object, _)| object.annotation(DEPENDS_ON).is_some());
        let needed: std::collections::BTreeSet<_> = dependents.flat_map(|(_, needed)| needed).collect();
        let mut notes = Vec::new();
        for object in needed.into_iter().map(|position| &objects[position]) {
            if scene.cluster.get(&object.reference()).await?.is_some_and(|live| readiness::ready(&live).is_err()) {
                notes.push((object, "is assumed ready for what depends on it"));
            }
        }
        notes.extend(objects.iter().filter(|it| admission::is_webhook(it)).map(|it| (it, "has judged nothing")));
        self.findings.notes.extend(notes.into_iter().map(|(object, what)| {
            remarks::about(&self.folder.now, object, format!("{object} {what}, as the local cluster runs no pods"))
        }));
        Ok(())
    }

    /// Tells the folder's errors from those of a cluster that cannot run it.
    async fn judge(&mut self, scene: &Scene, testbed: &Testbed, errors: Errors, has_pods: bool) -> Result<()> {
        let foreseen = std::mem::take(&mut self.findings.errors);
        let waits_in_vain = !has_pods && !matches!(testbed.plan.engine, EnginePlan::Builtin);
        let is_blocked = !has_pods && errors.iter().any(|(_, error)| admission::needs_a_webhook(error));
        let waits_for_a_webhook = self.waits_for_a_webhook(&errors);
        for (stage, mut error) in errors {
            let group = error.error_resources.first().map(|it| it.gvk.group.clone()).unwrap_or_default();
            let is_aggregated =
                |it: &Object| it.is("apiregistration.k8s.io", "APIService") && it.json()["spec"]["group"] == *group;
            let needs_pods = waits_for_a_webhook(&error)
                || self.objects().any(is_aggregated)
                || ((is_blocked || waits_in_vain) && self.is_of_a_dependent(&error));
            if needs_pods && !has_pods {
                self.findings.unjudged.get_or_insert(format!("the folder needs pods; use --cluster kind: {error}"));
            } else if self.now.is_some()
                && stage != Stage::Sync
                && OF_THE_MACHINE.iter().any(|code| code.matches(&error))
            {
                self.findings.unjudged.get_or_insert(format!("the engine could not read the folder: {error}"));
            } else {
                if let Some(ErrorResource { gvk, .. }) =
                    error.error_resources.first().filter(|it| kinds::is_open(&group, &it.gvk.kind))
                    && !self.objects().any(|it| it.defined_kind() == Some((&gvk.group, &gvk.kind)))
                    && scene.cluster.served_in_group(&gvk.group, &gvk.kind).await?.is_none()
                {
                    let (said, rest) = error.error_message.split_once("\n\n").unwrap_or((&error.error_message, ""));
                    let advice = "if your clusters get the kind from elsewhere, use --crds or --unknown-kinds assume";
                    format!("{said}; {advice}\n\n{rest}").trim_end().clone_into(&mut error.error_message);
                }
                let mut problem = self.folder.now.problem((stage, error));
                // The passes know the field's line, where an engine names only the object.
                let is_same = |it: &&Problem| {
                    it.error.code == problem.error.code
                        && it.at.first().map(|at| &at.path) == problem.at.first().map(|at| &at.path)
                };
                if let [only] = foreseen.iter().filter(is_same).collect::<Vec<_>>()[..] {
                    problem.at.clone_from(&only.at);
                }
                self.findings.errors.push(problem);
            }
        }
        Ok(())
    }

    /// Whether an object of the earlier revision that could not be synced is one that the upgrade drops.
    fn leaves_with_errors(&self, errors: &Errors, synced: &Snapshot) -> bool {
        let kept: Vec<_> = self.now.iter().flat_map(|plan| plan.objects.iter().chain(&plan.withheld)).collect();
        let stays = |named: &ErrorResource| kept.iter().any(|object| is_named(object, named));
        // An error about one object can hold back others that it does not name.
        let mut known: HashSet<_> = kept.iter().map(|object| object.id()).collect();
        known.extend(self.now.iter().flat_map(|plan| &plan.unmanaged).cloned());
        let is_missed = |object: &Object| synced.get(&object.id()).is_none() && !known.contains(&object.id());
        errors.iter().any(|(_, error)| error.error_resources.is_empty() || !error.error_resources.iter().all(stays))
            || (!errors.is_empty() && self.earlier.iter().flat_map(|plan| &plan.objects).any(is_missed))
    }

    /// Tells which of these errors are a webhook's that no pod serves, or are about what needs such an error's object.
    fn waits_for_a_webhook(&self, errors: &Errors) -> impl Fn(&SyncError) -> bool + use<> {
        let objects = self.now.as_ref().map_or(&[][..], |plan| &plan.objects);
        let refused = errors.iter().filter(|(_, error)| admission::needs_a_webhook(error));
        let refused: Vec<_> = refused.flat_map(|(_, error)| &error.error_resources).collect();
        let mut is_held: Vec<_> = objects.iter().map(|it| refused.iter().any(|named| is_named(it, named))).collect();
        let mut dependents = Vec::new();
        if !refused.is_empty()
            && let Ok(Order { stages, needs, .. }) = Order::of(objects)
        {
            for &position in stages.iter().flatten() {
                // An implicit Namespace is not among the objects.
                let home = objects[position].namespace().map(|name| Object::new(&namespace(name)));
                let is_homeless = home.is_some_and(|home| refused.iter().any(|named| is_named(&home, named)));
                if is_homeless || needs[position].iter().any(|need| is_held[*need]) {
                    is_held[position] = true;
                    dependents.push(objects[position].clone());
                }
            }
        }
        move |error| {
            admission::needs_a_webhook(error)
                || error.error_resources.iter().any(|named| dependents.iter().any(|it| is_named(it, named)))
        }
    }

    fn is_of_a_dependent(&self, error: &SyncError) -> bool {
        let mut dependents = self.objects().filter(|object| object.annotation(DEPENDS_ON).is_some());
        dependents.any(|object| error.error_resources.iter().any(|named| is_named(object, named)))
    }

    /// Takes the folder's objects off the cluster, and tells whether another folder would find it as good as new.
    async fn clean(&self, scene: &mut Scene, testbed: &Testbed) -> bool {
        // These reach further than the objects that the folder names.
        let reaches_far = |it: &Object| ["APIService", "RepoSync", "RootSync"].contains(&it.kind());
        let is_spent = scene.created.has_changed_others
            || scene.created.defined_kinds.len() > MAX_CRDS_TO_DELETE
            || self.now.as_ref().is_none_or(|plan| plan.dynamic)
            || self.objects().any(reaches_far);
        scene.created.may_be_more = true;
        if is_spent || clean_up(scene, &testbed.subjects, CLEAN_UP_LIMIT, false).await.is_err() {
            return false;
        }
        let admits = |it: &Object| admission::is_policy(it) || admission::is_webhook(it);
        !self.objects().any(admits) || admission::await_policies(&scene.cluster).await.is_ok()
    }
}

/// The built-in engine would only render the same again, so it gets the output and is spared the whole repository.
async fn push(scene: &mut Scene, testbed: &Testbed, revision: &Revision) -> Result<String> {
    let rendered = revision.rendered.as_deref().filter(|_| matches!(testbed.plan.engine, EnginePlan::Builtin));
    let repository = scene.repos.open(&RepoName::default()).await?;
    revision.copy.push(rendered, &repository, DEFAULT_BRANCH).await.map_err(StepError::broken)
}

fn is_named(object: &Object, named: &ErrorResource) -> bool {
    object.is(&named.gvk.group, &named.gvk.kind)
        && object.name() == named.name
        && object.namespace().is_none_or(|namespace| namespace == named.namespace)
}

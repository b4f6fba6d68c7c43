//! What the steps of one scenario share.

use std::time::Duration;

use kubesync_api::sync::{SyncId, SyncKind, Verdict};
use kubesync_objects::{Apply, Cluster, Deadline, Object, ObjectRef};
use serde_json::{Value, json};

use super::{
    CONFIG_SYNC_LIMIT, LONG_STEP_LIMIT, Stop, claims::Claims, gates::Gates, history::History, metric::Readings,
    repos::Repos, terraform::Workspace,
};
use crate::{
    outcome::{Evidence, Place},
    scenario::{Action, Commit, RepoName, RepoPath, Scenario, SyncName},
    testbed::{Engine, INSTALL_LIMIT, Testbed},
    timeline::Timeline,
};

/// Keeps the first repository from ever losing all its Namespaces, which an engine would refuse.
const SAFETY: &str = "safety-config-management-system-root-sync";
const EVIDENCE_LIMIT: Duration = Duration::from_secs(5);
const EVIDENCE_LINES: usize = 10;

pub struct Stage<'a> {
    pub testbed: &'a Testbed,
    /// The cluster, with the deadline of the current step.
    pub cluster: Cluster,
    pub timeline: Timeline,
    /// When the scenario began, to pick its part out of a log.
    pub started: jiff::Timestamp,
    /// How much an engine on the host had logged by then.
    pub log_start: usize,
    pub repos: Repos,
    pub claims: Claims,
    pub history: History,
    pub gates: Gates,
    pub readings: Readings,
    pub terraform: Workspace,
    _folder: tempfile::TempDir,
}

impl<'a> Stage<'a> {
    /// An empty stage. It has not touched the cluster yet.
    pub async fn new(testbed: &'a Testbed, timeline: Timeline) -> Result<Self, Stop> {
        let folder = tempfile::TempDir::with_prefix_in("scenario-", testbed.entry.folder()).map_err(Stop::broken)?;
        Ok(Self {
            testbed,
            cluster: testbed.cluster.within(Deadline::after(LONG_STEP_LIMIT)),
            started: jiff::Timestamp::now(),
            log_start: match &testbed.engine {
                Engine::OnHost(engine) => engine.daemon().log().len(),
                Engine::InCluster { .. } => 0,
            },
            repos: Repos::new(&folder.path().join("git"), &testbed.engine).await?,
            claims: Claims::new(testbed.plan.is_disposable()),
            history: History::new(timeline.clone()),
            gates: Gates::default(),
            readings: Readings::default(),
            terraform: Workspace::new(folder.path().join("terraform")),
            timeline,
            _folder: folder,
        })
    }

    /// Brings about what every scenario starts from.
    pub async fn prepare(&mut self, scenario: &Scenario) -> Result<(), Stop> {
        self.terraform.scenario_file.clone_from(&scenario.file);
        self.interpose().await?;
        let safety = |api_version, kind| Object::new(&ObjectRef::new(api_version, kind, None, SAFETY));
        let objects = json!([safety("v1", "Namespace"), safety("rbac.authorization.k8s.io/v1", "ClusterRole")]);
        let path = RepoPath::try_from("safety.yaml".to_owned()).map_err(Stop::broken)?;
        self.commit(&Commit { write: [(path, objects)].into(), ..Commit::default() }).await?;
        let root = SyncName::default().0;
        self.create_root_sync(&root, json!({})).await?;
        self.await_first_sync(&root).await?;
        if scenario.actions().any(|action| matches!(action, Action::Metric(metric) if metric.increased_by.is_some())) {
            self.take_first_reading(&root).await?;
        }
        Ok(())
    }

    /// An engine in the cluster may have to pull its reconciler's images first, and may not reach this machine.
    async fn await_first_sync(&mut self, root: &SyncId) -> Result<(), Stop> {
        let Engine::InCluster { git_address } = self.testbed.engine else { return self.synced(root).await };
        self.cluster = self.testbed.cluster.within(Deadline::after(INSTALL_LIMIT));
        self.await_verdict(root, "its reconciler to start", |verdict| !matches!(verdict, Verdict::Pending(_))).await?;
        self.cluster = self.testbed.cluster.within(Deadline::after(CONFIG_SYNC_LIMIT));
        self.synced(root).await.map_err(|mut stop| {
            let advice = format!("pods must reach this machine at {git_address}, on any port; see --git-address");
            stop.failure().evidence.push(Evidence::new("the git server", advice));
            stop
        })
    }

    /// Makes a RootSync that follows the first repository, with `spec` added. It never takes over one that exists.
    pub async fn create_root_sync(&mut self, id: &SyncId, mut spec: Value) -> Result<(), Stop> {
        let period = if matches!(self.testbed.engine, Engine::OnHost(_)) { "100ms" } else { "1s" };
        let url = self.repos.url(&RepoName::default()).await?;
        spec["sourceFormat"] = "unstructured".into();
        for (field, value) in [("repo", &*url), ("branch", "main"), ("auth", "none"), ("period", period)] {
            spec["git"][field] = value.into();
        }
        let mut sync = Object::new(&id.into());
        sync.json_mut()["spec"] = spec;
        self.guard(&sync).await?;
        let created = self.cluster.once().create(&sync, Apply::by("kubesync")).await?;
        self.claims.begin_with(&created);
        self.history.follow(&self.cluster, sync.api_version(), SyncKind::RootSync.as_str());
        Ok(())
    }

    /// Plays one step.
    pub async fn act(&mut self, action: &Action, place: Place) -> Result<(), Stop> {
        match action {
            Action::Commit(commit) => self.commit(commit).await,
            Action::Synced(synced) => self.synced(&synced.sync.0).await,
            Action::SyncError(wanted) => self.sync_error(wanted).await,
            Action::Stalled(wanted) => self.stalled(wanted).await,
            Action::Apply(objects) => self.apply(&objects.0).await,
            Action::Delete(objects) => self.delete(&objects.0).await,
            Action::Expect(partial) => self.expect(partial).await,
            Action::Gone(partial) => self.gone(partial).await,
            Action::Never(state) => self.record(std::slice::from_ref(state), place).await,
            Action::InOrder(states) => self.record(states, place).await,
            Action::Metric(metric) => self.metric(metric).await,
            Action::Hold(hold) => self.gates.hold(hold, place),
            Action::Fault(fault) => self.gates.fault(fault, place),
            Action::Reached(id) => self.gates.reached(id, self.cluster.deadline()).await,
            Action::Release(id) => self.gates.release(id, self.cluster.deadline()).await,
            Action::Terraform(run) => self.terraform(run).await,
            Action::Logs(logs) => self.logs(logs).await,
            Action::Restart(_) => self.restart().await,
        }
    }

    /// What helps to understand any failure: the state of each sync, and the end of the engine's log.
    pub async fn evidence(&mut self, scenario: &Scenario) -> Vec<Evidence> {
        self.cluster = self.testbed.cluster.within(Deadline::after(EVIDENCE_LIMIT));
        let syncs = self.own_syncs().await.unwrap_or_default();
        let verdicts = syncs.iter().map(|(_, sync)| format!("{}: {}", sync.id(), sync.verdict(None)));
        let log = self.log(&crate::scenario::Logs::default()).await.unwrap_or_default();
        let mut tail = kubesync_infra::command::last_lines(&log, EVIDENCE_LINES);
        // What must not be in a log is often a credential.
        let unwanted = scenario
            .actions()
            .filter_map(|action| if let Action::Logs(it) = action { it.lacks.as_deref() } else { None });
        for text in unwanted.chain(["${git.token}"]).filter_map(|text| self.repos.fill_text(text).ok()) {
            tail = tail.replace(&text, kubesync_objects::secret::HIDDEN);
        }
        let evidence = [
            Evidence::new("syncs", verdicts.collect::<Vec<_>>().join("\n")),
            Evidence::new("the engine's last lines", tail),
        ];
        evidence.into_iter().filter(|evidence| !evidence.text.is_empty()).collect()
    }

    /// Asks until the step's deadline, for what cannot be watched. The check's last words are the failure.
    pub async fn poll<T>(&self, check: impl AsyncFn() -> Result<Result<T, String>, Stop>) -> Result<T, Stop> {
        let pause = Duration::from_millis(if matches!(self.testbed.engine, Engine::OnHost(_)) { 50 } else { 1000 });
        let mut last = "no answer came".to_owned();
        let polling = async {
            loop {
                match check().await {
                    Ok(Ok(found)) => return Ok(found),
                    // A check that the deadline cut short says less than the one before it.
                    _ if self.cluster.deadline().has_passed() => {}
                    Ok(Err(words)) => last = words,
                    Err(stop) => return Err(stop),
                }
                tokio::time::sleep(pause).await;
            }
        };
        self.cluster.deadline().run(polling).await.unwrap_or_else(|expired| Err(Stop::unmet(expired, &last)))
    }
}

//! A cluster with what is under test on it, for scenarios to be played on.

use std::{net::IpAddr, rc::Rc, time::Duration};

use kubesync_infra::{
    cluster::{self, TestCluster},
    crds,
    engine::{self, HostEngine, config_sync},
    ledger::{self, Entry},
};
use kubesync_objects::{Apply, Cluster, ConnectError, Deadline};
use kubesync_scenario::{Controller, SyncName};
use tokio::sync::OnceCell;

use crate::{
    Suite,
    clean_up::clean_up,
    created::await_next_second,
    error::{Result, StepError},
    host::process::Process,
    outcome::{Outcome, Verdict},
    plan::{ClusterPlan, EnginePlan, Plan},
    player::Player,
    scene::Scene,
    secrets::Secrets,
    site::Site,
    subjects::{Subject, Subjects},
    system::{
        controller::UserController,
        engine::{Engine, INSTALL_LIMIT},
    },
};

const SUITE_LIMIT: Duration = Duration::from_mins(2);
/// A controller counts as started when it is idle, or else after this long.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// A testbed could not be set up or torn down.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the cluster already has a RootSync called root-sync, and scenarios would overwrite it")]
    RootSyncTaken,
    #[error("cannot tell at which address the cluster's pods reach this machine; give --git-address")]
    NoGitAddress,
    #[error("cannot give the cluster its name")]
    Name(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot find the running kubesync program")]
    Program(#[source] std::io::Error),
    #[error(transparent)]
    Start(#[from] cluster::Error),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Cluster(#[from] kubesync_objects::Error),
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
}

/// A cluster with what is under test on it.
pub struct Testbed {
    pub(crate) plan: Plan,
    pub(crate) site: Rc<Site>,
    pub(crate) subjects: Subjects,
    /// What the suite's `setup` has made and saved.
    suite_scene: Option<Scene>,
}

impl Plan {
    /// Makes a cluster in `entry`, and the engine that the suite gets. Whether that succeeds, fails or is dropped,
    /// [`Self::tear_down`] undoes it.
    pub async fn set_up(&self, entry: &Entry, suite: &Suite) -> Result<Testbed, Error> {
        let engine = self.engine_for(suite);
        if let ClusterPlan::New(backend) = &self.cluster {
            let cluster = TestCluster::start(entry, backend, &self.tools).await?;
            if let (Some(control_plane), EnginePlan::ConfigSyncOnHost { .. }) = (cluster.control_plane(), engine) {
                control_plane.make_pods().map_err(cluster::Error::from)?;
            }
        }
        let connection = self.connection(entry);
        let place = Site {
            cluster: connection.open().await?,
            connection,
            kubeconfig: self.kubeconfig(entry),
            entry: entry.clone(),
            tools: self.tools.clone(),
            is_disposable: self.is_disposable(),
            deletable_kinds: OnceCell::new(),
            secrets: Secrets::default(),
        };
        let mut installed = self.install(engine, &place).await?;
        if let Some(engine) = &mut installed {
            engine.usual_name.clone_from(&self.selected_as);
            engine.rename(&place, &self.selected_as).await.map_err(|error| Error::Name(error.into()))?;
        }
        let subjects = Subjects(installed.map(Subject::new).into_iter().collect());
        Ok(Testbed { plan: self.clone(), site: place.into(), subjects, suite_scene: None })
    }

    async fn install(&self, engine: &EnginePlan, site: &Site) -> Result<Option<Engine>, Error> {
        let (entry, installer) = (&site.entry, site.within(INSTALL_LIMIT));
        let program = std::env::current_exe().map_err(Error::Program)?;
        let on_host = async |mut engine: HostEngine, is_config_sync| {
            if self.allows_exec_plugins {
                engine.allow_exec_plugins().await?;
            }
            Ok::<_, Error>(Engine::new(Process::new(engine), is_config_sync))
        };
        Ok(Some(match engine {
            EnginePlan::None => return Ok(None),
            _ if !site.is_disposable && site.cluster.once().get(&(&SyncName::default().0).into()).await?.is_some() => {
                return Err(Error::RootSyncTaken);
            }
            EnginePlan::Builtin => {
                // Nothing needs these, so a user's cluster is spared them.
                for crd in crds::of_sources().map_err(engine::Error::from)?.iter().filter(|_| site.is_disposable) {
                    installer.create(crd, Apply::by("kubesync")).await?;
                }
                on_host(HostEngine::builtin(entry, &program, &site.connection, &installer).await?, false).await?
            }
            EnginePlan::ConfigSyncOnHost { manifest, programs } => {
                let engine = HostEngine::config_sync(entry, &program, programs).await?;
                config_sync::install(entry, &installer, manifest).await?;
                on_host(engine, true).await?
            }
            EnginePlan::ConfigSync(manifest) => {
                config_sync::install(entry, &installer, manifest).await?;
                Engine::in_pods(self.address_for_pods(&installer).await?)
            }
            EnginePlan::Installed if config_sync::is_installed(&installer).await? => {
                Engine::in_pods(self.address_for_pods(&installer).await?)
            }
            EnginePlan::Installed => return Err(engine::Error::NotInstalled.into()),
        }))
    }

    /// The address at which the cluster's pods reach this machine.
    async fn address_for_pods(&self, cluster: &Cluster) -> Result<IpAddr, Error> {
        if let Some(address) = self.git_address {
            return Ok(address);
        }
        cluster::address_for_pods(cluster).await?.ok_or(Error::NoGitAddress)
    }

    /// Removes the testbed in `entry`. From an existing cluster that is the engine, if we installed it.
    pub async fn tear_down(&self, entry: &Entry, deadline: Deadline) -> Result<(), Error> {
        let uninstalled = async {
            if !self.is_disposable() {
                engine::uninstall(entry.folder(), &self.connection(entry).open().await?.within(deadline), true).await?;
            }
            Ok(())
        };
        let uninstalled = uninstalled.await;
        let entry = entry.clone();
        kubesync_infra::blocking(move || entry.remove()).await?;
        uninstalled
    }
}

impl Testbed {
    /// The cluster, as its administrator. It has no deadline yet.
    pub fn cluster(&self) -> &Cluster {
        &self.site.cluster
    }

    /// Plays the suite's `setup`, and starts its controllers. Any failure is one of the infrastructure.
    pub async fn begin_suite(&mut self, suite: &Suite) -> Outcome {
        if suite.setup.is_empty() && suite.teardown.is_empty() && suite.controllers.is_empty() {
            return Verdict::Passed.into();
        }
        // It is stored at once, so that what it has made is removed even if this future is dropped.
        let scene = match self.new_scene().await {
            Ok(scene) => self.suite_scene.insert(scene),
            Err(error) => return Verdict::from(error).into(),
        };
        let none = Subjects::default();
        let mut player = Player::new(&none, scene, None);
        let mut held = player.play_all(scene, &suite.setup).await;
        for controller in &suite.controllers {
            if held.is_ok() {
                let starting = start(&self.plan, &mut self.subjects, controller, suite, scene);
                held = player.record(format!("start {}", controller.name), None, starting).await;
            }
        }
        if held.is_ok() {
            held = await_next_second(&self.site.within(SUITE_LIMIT)).await.map_err(StepError::into_broken);
        }
        scene.history.draw(&scene.created, &scene.timeline);
        outcome_of(held, player, scene)
    }

    /// Plays the suite's `teardown`, and takes what `setup` made off a cluster that stays.
    pub async fn end_suite(&mut self, suite: &Suite) -> Outcome {
        let Some(mut scene) = self.suite_scene.take() else { return Verdict::Passed.into() };
        let none = Subjects::default();
        let mut player = Player::new(&none, &scene, None);
        let mut held = player.tidy_up(&mut scene, &suite.teardown).await;
        let is_spent = self.site.is_disposable;
        held = held
            .and(player.record("clean up".to_owned(), None, clean_up(&mut scene, &none, SUITE_LIMIT, is_spent)).await);
        outcome_of(held, player, &mut scene)
    }

    /// Takes out of a text the credentials and the Secrets' values that any scenario here has come across.
    pub fn scrubber(&self) -> impl Fn(&mut String) + use<> {
        self.site.secrets.scrubber()
    }

    /// Lets what is under test talk straight to the API server again, as it must if it is to outlive this process.
    pub async fn withdraw_proxies(&self) -> anyhow::Result<()> {
        self.subjects.withdraw_proxies(&self.site).await
    }

    /// An empty scene that knows what the suite's `setup` has saved.
    pub(crate) async fn new_scene(&self) -> Result<Scene> {
        let (address, reads_files) = self.subjects.git_address();
        let mut scene = tokio::select! {
            scene = Scene::new(&self.site, address, reads_files) => scene?,
            Err(exit) = self.subjects.supervise(&self.site) => return Err(exit.into_broken()),
        };
        if let Some(suite) = &self.suite_scene {
            scene.saved.clone_from(&suite.saved);
            scene.secrets.add_all(&suite.secrets);
        }
        Ok(scene)
    }
}

async fn start(
    plan: &Plan,
    subjects: &mut Subjects,
    controller: &Controller,
    suite: &Suite,
    scene: &mut Scene,
) -> Result<()> {
    scene.allow(SUITE_LIMIT);
    let system = if controller.command.is_empty() {
        let address = plan.address_for_pods(&scene.cluster).await.map_err(StepError::broken)?;
        UserController::in_pods(controller, address, scene).await
    } else {
        UserController::on_this_machine(controller, &suite.folder, scene).await
    };
    subjects.0.push(Subject::new(system.map_err(StepError::broken)?));
    let subject = subjects.pick(Some(&controller.name))?;
    if !subject.system.host().is_local() && !scene.site.is_disposable {
        return Ok(());
    }
    subject.interpose(&scene.site).await?;
    tokio::select! {
        idle = subject.await_idle(IDLE_LIMIT) => idle,
        Err(exit) = subjects.supervise(&scene.site) => Err(exit),
    }
}

fn outcome_of(held: Result<()>, player: Player<'_>, scene: &mut Scene) -> Outcome {
    let verdict = held.map_or_else(|error| error.into_broken().into(), |()| Verdict::Passed);
    let mut outcome =
        Outcome { steps: player.records, warnings: std::mem::take(&mut scene.warnings), ..verdict.into() };
    scene.redact(&mut outcome);
    outcome
}

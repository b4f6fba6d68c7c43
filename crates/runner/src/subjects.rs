//! All that is under test on one cluster, each behind a proxy of its own.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

use anyhow::anyhow;
use kubesync_objects::Cluster;
use kubesync_proxy::{Note, Proxy};
use kubesync_scenario::{ENGINE, SyncName};
use kubesync_source::program::last_lines;
use tokio::sync::OnceCell;

use crate::{
    error::{Result, StepError},
    outcome::{Evidence, Lane},
    scene::Scene,
    site::Site,
    system::{Component, System, Wait},
};

const STEP_LIMIT: Duration = Duration::from_mins(1);
const LONG_STEP_LIMIT: Duration = Duration::from_mins(2);
/// Enough for pods to be made anew, and to pull their images.
const START_LIMIT: Duration = Duration::from_mins(5);
/// A process of another owner cannot be waited for, so its lock is looked at this often.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(200);
/// No status says that a controller is idle, so it counts as idle when it has sent nothing for this long.
const QUIET: Duration = Duration::from_millis(300);
const EVIDENCE_LINES: usize = 10;

pub struct Subject {
    pub system: Box<dyn System>,
    proxy: OnceCell<Proxy>,
}

impl Subject {
    pub fn new(system: impl System + 'static) -> Self {
        Self { system: Box::new(system), proxy: OnceCell::new() }
    }

    /// Puts it behind its proxy, which starts it anew, unless it is there.
    pub async fn interpose(&self, site: &Site) -> Result<&Proxy> {
        let start = async || {
            let (host, name) = (self.system.host(), self.system.name());
            if !host.is_local() && !site.is_disposable {
                return Err(StepError::broken(anyhow!("the pods of {name} are not this run's to make anew")));
            }
            let proxy = Proxy::start(&site.connection, host.address()).await.map_err(StepError::broken)?;
            let rerouted = host.reroute(&site.within(START_LIMIT), Some(&proxy.route)).await;
            rerouted.map(|()| proxy).map_err(|error| StepError::broken(error.context(format!("cannot start {name}"))))
        };
        self.proxy.get_or_try_init(start).await
    }

    pub fn proxy(&self) -> Result<&Proxy> {
        self.proxy.get().ok_or_else(|| StepError::broken(anyhow!("{} is not behind the proxy", self.system.name())))
    }

    /// Waits until it has sent requests, and then stopped. One that sends none, or never stops, uses up the limit.
    pub async fn await_idle(&self, limit: Duration) -> Result<()> {
        tokio::time::timeout(limit, self.proxy()?.quiet_for(QUIET)).await.ok();
        Ok(())
    }

    pub async fn restart(&self, cluster: &Cluster, timeline: &crate::timeline::Timeline) -> Result<()> {
        timeline.note(Lane::Gate, format!("{} is killed", self.described()));
        self.system.host().restart(cluster).await.map_err(StepError::broken)
    }

    /// Its name in a sentence.
    pub fn described(&self) -> String {
        if self.system.name() == ENGINE { "the engine".to_owned() } else { self.system.name().to_owned() }
    }
}

#[derive(Default)]
pub struct Subjects(pub Vec<Subject>);

impl Subjects {
    /// The named one, or else the engine, or else the only one.
    pub fn pick(&self, name: Option<&str>) -> Result<&Subject> {
        let named = self.0.iter().find(|subject| subject.system.name() == name.unwrap_or(ENGINE));
        let only = self.0.first().filter(|_| name.is_none() && self.0.len() == 1);
        named.or(only).ok_or_else(|| StepError::failed(format_args!("there is no {}", name.unwrap_or(ENGINE))))
    }

    pub fn engine(&self) -> Result<&dyn System> {
        Ok(&*self.pick(Some(ENGINE))?.system)
    }

    pub fn systems(&self) -> impl Iterator<Item = &dyn System> {
        self.0.iter().map(|subject| &*subject.system)
    }

    /// Where a git server must listen for all of them, and whether they can read its files instead.
    pub fn git_address(&self) -> (IpAddr, bool) {
        let remote = self.systems().map(System::host).find(|host| !host.is_local());
        remote.map_or((Ipv4Addr::LOCALHOST.into(), true), |host| (host.address(), false))
    }

    /// The deadline of a step whose scenario gives it none.
    pub fn limit(&self, wait: Wait) -> Duration {
        let usual = if matches!(wait, Wait::Sync | Wait::Program) { LONG_STEP_LIMIT } else { STEP_LIMIT };
        self.systems().filter_map(|system| system.limit(wait)).fold(usual, Duration::max)
    }

    /// Brings about what every scenario starts from.
    ///
    /// Processes always go behind the proxy, for the sake of the timeline. Pods have to be made anew for that.
    pub async fn begin(&self, scene: &mut Scene, needs_proxy: bool) -> Result<()> {
        for subject in &self.0 {
            let host = subject.system.host();
            host.mark_log();
            if needs_proxy || host.is_local() || subject.proxy.initialized() {
                let timeline = scene.timeline.clone();
                subject.interpose(&scene.site).await?.begin(move |note| match note {
                    Note::Answered(text) => timeline.note(Lane::Request, text),
                    Note::Interfered(text) => timeline.note(Lane::Gate, text),
                });
            }
            scene.allow(LONG_STEP_LIMIT);
            subject.system.bootstrap(scene).await?;
        }
        Ok(())
    }

    /// Ends all gates and faults.
    pub fn open_gates(&self) {
        self.0.iter().filter_map(|subject| subject.proxy.get()).for_each(Proxy::release_all);
    }

    /// Lets each talk straight to the API server again, as it must if it is to outlive this process.
    pub async fn withdraw_proxies(&self, site: &Site) -> anyhow::Result<()> {
        for subject in self.0.iter().filter(|subject| subject.proxy.initialized()) {
            subject.system.host().reroute(&site.within(START_LIMIT), None).await?;
        }
        Ok(())
    }

    /// Fails if one of them, or a part of the control plane, has exited, or if the disk is full. Each may be why
    /// the one before it has failed.
    pub fn require_alive(&self, site: &Site) -> Result<()> {
        kubesync_infra::files::require_room(site.entry.folder(), 1).map_err(StepError::broken)?;
        let mut stopped: Vec<_> = site.entry.daemons().map_err(StepError::broken)?;
        stopped.retain(|daemon| !daemon.is_running());
        let system = |name: &str| self.systems().find(|it| it.host().daemon().is_some_and(|own| own.name() == name));
        let Some(daemon) = stopped.iter().min_by_key(|daemon| system(daemon.name()).is_some()) else { return Ok(()) };
        let error = anyhow!("{} has exited", daemon.name());
        let error = match system(daemon.name()) {
            Some(system) => system.blame_for_exit(error),
            None => StepError::broken(error),
        };
        Err(error.with("its last lines", daemon.log_tail(EVIDENCE_LINES)))
    }

    /// The same, and also if Kubernetes has had to start one of them again.
    pub async fn require_no_crash(&self, scene: &Scene) -> Result<()> {
        self.require_alive(&scene.site)?;
        for system in self.systems() {
            system.require_no_crash(&scene.site.within(STEP_LIMIT)).await?;
        }
        Ok(())
    }

    /// Ends only when [`Self::require_alive`] fails.
    pub async fn supervise(&self, site: &Site) -> Result<Infallible> {
        loop {
            tokio::time::sleep(LIVENESS_INTERVAL).await;
            self.require_alive(site)?;
        }
    }

    /// What helps to understand any failure. Lines that the failure has already are left out, and so are repeats.
    pub async fn evidence(&self, scene: &Scene, failure: &str) -> Vec<Evidence> {
        let mut evidence = Vec::new();
        for subject in &self.0 {
            evidence.extend(subject.system.evidence(scene).await);
            let log = subject.system.log(scene, Component::ReconcilerManager, &SyncName::default().0).await;
            let own = subject.system.log(scene, Component::Reconciler, &SyncName::default().0).await;
            let log = if subject.system.host().is_local() { log } else { own };
            let tail = last_lines(&log.ok().and_then(Result::ok).unwrap_or_default(), EVIDENCE_LINES);
            evidence.push(Evidence::new(format!("{}'s last lines", subject.described()), tail));
        }
        let mut shown = failure.to_owned();
        for Evidence { text, .. } in &mut evidence {
            let is_news = |line: &&str| {
                // The time and the level at its start differ, even where the rest is the same.
                let rest = line.find("KNV").map_or(*line, |start| &line[start..]).trim();
                (!shown.contains(rest)).then(|| shown.push_str(line)).is_some()
            };
            *text = text.lines().filter(is_news).collect::<Vec<_>>().join("\n");
        }
        evidence.retain(|evidence| !evidence.text.is_empty());
        evidence
    }
}

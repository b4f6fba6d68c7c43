//! The steps that interfere with the engine: `hold`, `fault`, `reached`, `release` and `restart`.

use kubesync_infra::engine::HostEngine;
use kubesync_objects::Deadline;

use super::{Stop, stage::Stage};
use crate::{
    outcome::{Lane, Place},
    proxy::{Call, Effect, Gate, Proxy, Rule},
    scenario::{Fault, Hold},
    testbed::{Engine, Testbed},
};

#[derive(Default)]
pub struct Gates {
    proxy: Option<Proxy>,
    armed: Vec<Armed>,
}

struct Armed {
    id: Option<String>,
    place: Place,
    call: Call,
    gate: Gate,
}

impl Armed {
    async fn reached(&self, deadline: &Deadline) -> Result<(), Stop> {
        let missed = |expired| Stop::unmet(expired, &format!("wanted a request to {}, found none", self.call));
        deadline.run(self.gate.reached.cancelled()).await.map_err(missed)
    }
}

impl Gates {
    pub fn proxy(&self) -> Result<&Proxy, Stop> {
        self.proxy.as_ref().ok_or_else(needs_host_engine)
    }

    pub fn hold(&mut self, hold: &Hold, place: Place) -> Result<(), Stop> {
        let call = Call { verb: hold.verb, resource: hold.resource.clone(), name: hold.name.clone() };
        self.arm(Some(&hold.id), place, Rule { call, effect: Effect::Hold, skip: 0, times: Some(1) })
    }

    pub fn fault(&mut self, fault: &Fault, place: Place) -> Result<(), Stop> {
        let call = Call { verb: fault.verb, resource: fault.resource.clone(), name: fault.name.clone() };
        let effect = fault.status.map(Effect::Refuse).or(fault.delay.map(|span| Effect::Delay(span.0)));
        let rule = Rule { call, effect: effect.unwrap_or(Effect::Drop), skip: 0, times: fault.times.map(Into::into) };
        self.arm(fault.id.as_ref(), place, rule)
    }

    pub async fn reached(&self, id: &str, deadline: &Deadline) -> Result<(), Stop> {
        self.find(id)?.reached(deadline).await
    }

    /// A gate that has caught nothing yet is waited for: letting it go unused would test nothing.
    pub async fn release(&self, id: &str, deadline: &Deadline) -> Result<(), Stop> {
        self.reached(id, deadline).await?;
        self.find(id).map(|armed| armed.gate.released.cancel())
    }

    fn arm(&mut self, id: Option<&String>, place: Place, rule: Rule) -> Result<(), Stop> {
        let armed = Armed { id: id.cloned(), place, call: rule.call.clone(), gate: self.proxy()?.add(rule) };
        self.armed.push(armed);
        Ok(())
    }

    fn find(&self, id: &str) -> Result<&Armed, Stop> {
        let armed = self.armed.iter().find(|armed| armed.id.as_deref() == Some(id));
        armed.ok_or_else(|| Stop::failed(format_args!("nothing has the ID `{id}`")))
    }
}

/// Lets the engine talk straight to the API server again, as it must if the testbed is to outlive this process.
pub async fn withdraw_proxy(testbed: &Testbed) -> Result<(), kubesync_infra::engine::Error> {
    match &testbed.engine {
        Engine::OnHost(engine) if testbed.fixtures.proxy.initialized() => engine.reroute(None).await,
        _ => Ok(()),
    }
}

fn needs_host_engine() -> Stop {
    Stop::broken(anyhow::anyhow!("this needs an engine that runs on this machine"))
}

impl Stage<'_> {
    /// Puts an engine on the host behind the testbed's proxy. That is for the timeline too, so every scenario does it.
    pub async fn interpose(&mut self) -> Result<(), Stop> {
        let Ok(engine) = self.host_engine() else { return Ok(()) };
        let start = async || {
            let proxy = Proxy::start(&self.testbed.connection).await.map_err(Stop::broken)?;
            engine.reroute(Some(&proxy.route)).await.map_err(Stop::broken)?;
            Ok::<_, Stop>(proxy)
        };
        let proxy = self.testbed.fixtures.proxy.get_or_try_init(start).await?;
        proxy.begin(self.timeline.clone());
        self.gates.proxy = Some(proxy.clone());
        Ok(())
    }

    /// Ends all gates and faults.
    pub fn open_gates(&self) {
        if let Some(proxy) = &self.gates.proxy {
            proxy.release_all();
        }
    }

    pub async fn restart(&self) -> Result<(), Stop> {
        self.timeline.note(Lane::Gate, "the engine is killed".to_owned());
        self.host_engine()?.restart().await.map_err(Stop::broken)
    }

    /// A gate or a fault that never caught a request has tested nothing.
    pub async fn require_gates_reached(&self) -> Result<(), (Place, Stop)> {
        for armed in &self.gates.armed {
            armed.reached(self.cluster.deadline()).await.map_err(|stop| (armed.place.clone(), stop))?;
        }
        Ok(())
    }

    pub fn host_engine(&self) -> Result<HostEngine, Stop> {
        match &self.testbed.engine {
            Engine::OnHost(engine) => Ok(engine.clone()),
            Engine::InCluster { .. } => Err(needs_host_engine()),
        }
    }
}

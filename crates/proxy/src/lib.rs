//! Stands between a controller and the API server, to hold, delay and fail its requests.
//!
//! It has no credentials: each request goes on with its caller's token, so RBAC still binds.

mod relay;
mod request;
mod rules;
mod short_watch;

use std::{
    io,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, StatusCode};
use kubesync_infra::engine::Route;
use kubesync_objects::Connection;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::rules::Rules;
pub use self::{
    relay::{Answer, Error, Relay, Upstream, reply},
    request::{Call, Verb},
    rules::{Effect, Gate, Rule},
};

/// What the proxy tells its observer.
#[derive(Clone, Debug)]
pub enum Note {
    /// The server has answered a request.
    Answered(String),
    /// A rule has caught a request, or let go of one.
    Interfered(String),
}

/// A running proxy. It stops when its last clone is dropped.
#[derive(Clone)]
pub struct Proxy {
    /// How a controller reaches it.
    pub route: Route,
    gatekeeper: Arc<Gatekeeper>,
    _relay: Arc<Relay>,
}

impl Proxy {
    /// Listens at `address`, and relays to the server that `connection` names.
    pub async fn start(connection: &Connection, address: IpAddr) -> Result<Self, Error> {
        let gatekeeper = Arc::new(Gatekeeper { state: Mutex::default(), requests: watch::Sender::new(0) });
        let shared = Arc::clone(&gatekeeper);
        let answer = move |request, upstream| Arc::clone(&shared).answer(request, upstream);
        let relay = Arc::new(Relay::start(connection, address, answer).await?);
        Ok(Self { route: relay.route.clone(), gatekeeper, _relay: relay })
    }

    /// Forgets all rules and requests, and from now on tells this observer of each request.
    pub fn begin(&self, observer: impl Fn(Note) + Send + 'static) {
        let mut state = self.gatekeeper.state();
        state.observer = Some(Box::new(observer));
        (state.rules, state.calls) = (Rules::default(), Vec::new());
        state.watches.retain(|(_, cut)| !cut.is_cancelled());
    }

    /// Puts a rule in force. One that drops watches also cuts those that are open.
    pub fn add(&self, rule: Rule) -> Gate {
        let mut state = self.gatekeeper.state();
        let cuts = |call: &Call| rule.effect == Effect::Drop && rule.skip == 0 && rule.call.covers(call);
        for (call, cut) in state.watches.iter().filter(|(call, cut)| cuts(call) && !cut.is_cancelled()) {
            state.note(Note::Interfered(format!("{call}: cut")));
            cut.cancel();
        }
        state.rules.add(rule)
    }

    /// Puts a rule in force for the new requests that no other rule catches.
    pub fn add_fallback(&self, rule: Rule) -> Gate {
        self.gatekeeper.state().rules.add_fallback(rule)
    }

    /// Ends all rules.
    pub fn release_all(&self) {
        self.gatekeeper.state().rules.release_all();
    }

    /// Waits until a request for objects has come, ever, and then none for this long.
    pub async fn quiet_for(&self, pause: Duration) {
        let mut requests = self.gatekeeper.requests.subscribe();
        requests.wait_for(|count| *count > 0).await.ok();
        while tokio::time::timeout(pause, requests.changed()).await.is_ok() {}
    }

    /// The requests since the last call of this.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.gatekeeper.state().calls)
    }
}

struct Gatekeeper {
    state: Mutex<State>,
    /// How many requests for objects there have been.
    requests: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    observer: Option<Box<dyn Fn(Note) + Send>>,
    rules: Rules,
    calls: Vec<Call>,
    /// Each token cuts a watch, and is cancelled when that ends.
    watches: Vec<(Call, CancellationToken)>,
}

impl State {
    fn note(&self, note: Note) {
        if let Some(observer) = &self.observer {
            observer(note);
        }
    }
}

impl Gatekeeper {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If the caller hangs up first, a held request is never sent.
    async fn answer(self: Arc<Self>, request: Request<Bytes>, upstream: Upstream) -> Answer {
        let (mut head, body) = request.into_parts();
        short_watch::rewrite(&mut head);
        let call = Call::of(&head.method, &head.uri);
        let request = Request::from_parts(head, body);
        let Some(call) = call else { return upstream.forward(request, CancellationToken::new()).await };

        self.requests.send_modify(|count| *count += 1);
        let cut = CancellationToken::new();
        let caught = {
            let mut state = self.state();
            state.calls.push(call.clone());
            state.watches.extend((call.verb == Verb::Watch).then(|| (call.clone(), cut.clone())));
            state.rules.catch(&call)
        };
        let ended = cut.clone().drop_guard();
        if let Some((effect, gate)) = caught {
            self.state().note(Note::Interfered(format!("{call}: {effect}")));
            if effect == Effect::LoseAnswer {
                let lost = upstream.forward(request, cut).await;
                gate.reached.cancel();
                return lost.and(Err(io::ErrorKind::ConnectionAborted.into()));
            }
            gate.reached.cancel();
            match effect {
                Effect::Hold => gate.released.cancelled().await,
                Effect::Delay(delay) => drop(tokio::time::timeout(delay, gate.released.cancelled()).await),
                Effect::Refuse(status) => return refusal(status),
                Effect::Drop | Effect::LoseAnswer => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
            self.state().note(Note::Interfered(format!("{call}: let go")));
        }
        let response = upstream.forward(request, cut).await?;
        ended.disarm();
        self.state().note(Note::Answered(format!("{call}: {}", response.status().as_u16())));
        Ok(response)
    }
}

/// A refusal as the API server would word it.
fn refusal(code: u16) -> Answer {
    let status = StatusCode::from_u16(code).map_err(io::Error::other)?;
    let reason = match status {
        StatusCode::INTERNAL_SERVER_ERROR => "InternalError".to_owned(),
        _ => status.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let message = format!("kubesync answered {status} in the server's stead");
    let body = json!({ "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message });
    reply(code, body.to_string())
}

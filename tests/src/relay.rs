//! The harness's proxy between the provider and the real API server, with a test's own decisions.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use http::{HeaderValue, header};
use kubesync_objects::Connection;
use kubesync_proxy::reply;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Space, block_on};

/// What the relay does with a request.
pub enum Fault {
    /// Passes it on.
    None,
    /// Answers with this status instead.
    Status(u16),
    /// Answers with this status and body instead.
    Answer(u16, String),
    /// Calls this, which may block, and then passes it on.
    First(Arc<dyn Fn() + Send + Sync>),
    /// Passes it on, and breaks the connection instead of answering.
    Drop,
    /// Passes it on, and calls this before it answers.
    Then(Arc<dyn Fn() + Send + Sync>),
}

type Decide = Box<dyn FnMut(usize, &str) -> Fault + Send>;

/// Passes requests on to the API server, and notes them. It refuses watches, so waits have to do without.
pub struct Relay {
    server: kubesync_proxy::Relay,
    state: Arc<Mutex<(Vec<String>, Decide)>>,
    in_flight: TaskTracker,
}

impl Relay {
    /// Starts one that acts as an administrator.
    pub fn start(space: &Space) -> Self {
        let token = HeaderValue::try_from(format!("Bearer {}", space.token(None))).unwrap();
        let state = Arc::new(Mutex::new((Vec::new(), Box::new(|_, _: &str| Fault::None) as Decide)));
        let in_flight = TaskTracker::new();
        in_flight.close();
        let (shared, tracker) = (Arc::clone(&state), in_flight.clone());
        let answer = move |mut request: http::Request<_>, upstream: kubesync_proxy::Upstream| {
            request.headers_mut().insert(header::AUTHORIZATION, token.clone());
            let (state, tracker) = (Arc::clone(&shared), tracker.clone());
            async move {
                let line = format!("{} {}", request.method(), request.uri());
                if line.contains("watch=true") {
                    return reply(403, "no watches");
                }
                let fault = {
                    let (seen, decide) = &mut *state.lock().unwrap();
                    seen.push(line.clone());
                    decide(seen.len(), &line)
                };
                match &fault {
                    Fault::Status(code) => return reply(*code, "a fault"),
                    Fault::Answer(code, body) => return reply(*code, body.clone()),
                    Fault::First(act) => {
                        let act = Arc::clone(act);
                        tracker.spawn_blocking(move || act()).await.unwrap();
                    }
                    _ => {}
                }
                // A task of its own outlives a client that is killed, as the server's work does.
                let forwarded = tracker.spawn(async move { upstream.forward(request, CancellationToken::new()).await });
                let answer = forwarded.await.unwrap()?;
                match fault {
                    Fault::Drop => return Err(io::ErrorKind::ConnectionAborted.into()),
                    Fault::Then(act) => act(),
                    _ => {}
                }
                Ok(answer)
            }
        };
        let connection = Connection::from_kubeconfig(space.kubeconfig().to_string());
        let server = block_on(kubesync_proxy::Relay::start(&connection, Ipv4Addr::LOCALHOST.into(), answer)).unwrap();
        Self { server, state, in_flight }
    }

    /// The provider's settings for it.
    pub fn settings(&self) -> String {
        let route = &self.server.route;
        format!("host = {:?}\ncluster_ca_certificate = {:?}", route.url, route.authority)
    }

    /// Forgets the requests so far, and from now on asks `decide` about each, with its number from 1 and its line.
    pub fn decide(&self, decide: impl FnMut(usize, &str) -> Fault + Send + 'static) {
        *self.state.lock().unwrap() = (Vec::new(), Box::new(decide));
    }

    /// Takes the requests so far, as `METHOD URI`, and ends all faults.
    pub fn take(&self) -> Vec<String> {
        std::mem::replace(&mut *self.state.lock().unwrap(), (Vec::new(), Box::new(|_, _| Fault::None))).0
    }

    /// Waits until the server has answered every request that was passed on.
    pub fn drain(&self) {
        block_on(self.in_flight.wait());
    }

    /// Takes the requests so far that could change something.
    pub fn take_writes(&self) -> Vec<String> {
        self.take().into_iter().filter(|line| !line.starts_with("GET") && !line.contains("dryRun")).collect()
    }
}

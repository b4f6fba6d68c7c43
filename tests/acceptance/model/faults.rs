//! What goes wrong during a run.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use kubesync_tests::{Fault, Relay, Terraform};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    objects::{HOME, Kind, Live},
    observer::Api,
    writers::Write,
};

/// How often one request is refused, so that a provider that retries does not cost its whole deadline.
const REFUSALS: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Disturbance {
    /// The provider is killed when the server has carried out this many of its writes.
    Kill { writes: usize },
    /// A proxy answers these requests itself, from the start or from the first write.
    Proxy { answer: Answer, to: Requests, once_writing: bool },
    /// Another writer gets in between the plan and the first write.
    Race(Write),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Answer {
    Forbidden,
    Html404,
    /// A Status that names nothing.
    Bare404,
    /// A Status about another object.
    Misdirected404,
    ServerError,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Requests {
    All,
    Reads,
    Lists,
    /// The lists that someone with rights in only one namespace could not make.
    ListsAbroad,
    Writes,
    Deletes,
    About(Kind),
}

fn is_write(request: &str) -> bool {
    !request.starts_with("GET") && !request.contains("dryRun")
}

impl Requests {
    fn include(self, request: &str) -> bool {
        let path = request.split('?').next().unwrap();
        match self {
            Self::All => true,
            Self::Reads => request.starts_with("GET"),
            Self::Lists => request.starts_with("GET") && Kind::ALL.iter().any(|kind| path.ends_with(&kind.plural())),
            Self::ListsAbroad => Self::Lists.include(request) && !path.contains(&format!("/namespaces/{HOME}/")),
            Self::Writes => is_write(request),
            Self::Deletes => request.starts_with("DELETE"),
            Self::About(kind) => path.rsplit('/').take(2).any(|segment| segment == kind.plural()),
        }
    }
}

impl Answer {
    pub fn fault(self) -> Fault {
        let status = |code: u16, reason: &str, details: Value| {
            let status = json!({
                "apiVersion": "v1", "kind": "Status", "status": "Failure",
                "code": code, "reason": reason, "message": "the proxy says no", "details": details,
            });
            Fault::Answer(code, status.to_string())
        };
        match self {
            Self::Forbidden => status(403, "Forbidden", json!({})),
            Self::Html404 => Fault::Answer(404, "<html><body><h1>404 Not Found</h1></body></html>".to_owned()),
            Self::Bare404 => status(404, "NotFound", json!({})),
            Self::Misdirected404 => status(404, "NotFound", json!({ "kind": "services", "name": "gateway" })),
            Self::ServerError => status(500, "InternalError", json!({})),
        }
    }
}

/// Set when a disturbance has struck; after a race, to what the other writer left.
pub type Struck = Arc<OnceLock<Option<Live>>>;

impl Disturbance {
    /// Sets it up for the next run.
    pub fn arm(self, relay: &Relay, terraform: &Terraform, api: &Api) -> Struck {
        let (struck, kill, api) = (Struck::default(), Arc::new(terraform.signaller("KILL")), api.clone());
        let (result, mut writes_seen, mut refusals) = (Arc::clone(&struck), 0, BTreeMap::new());
        relay.decide(move |_, request| {
            let request = &api.contract(request.as_bytes());
            writes_seen += usize::from(is_write(request));
            match &self {
                Self::Kill { writes } if writes_seen == *writes && struck.set(None).is_ok() => {
                    Fault::Then(kill.clone())
                }
                Self::Proxy { answer, to, once_writing }
                    if to.include(request) && (writes_seen > 0 || !once_writing) =>
                {
                    struck.get_or_init(|| None);
                    let count = refusals.entry(request.clone()).or_insert(0);
                    *count += 1;
                    if *count <= REFUSALS { answer.fault() } else { Fault::None }
                }
                // Every write waits here until the other writer is done.
                Self::Race(write) if is_write(request) => {
                    let (write, struck, api) = (write.clone(), Arc::clone(&struck), api.clone());
                    Fault::First(Arc::new(move || _ = struck.get_or_init(|| write.perform(&api))))
                }
                _ => Fault::None,
            }
        });
        result
    }
}

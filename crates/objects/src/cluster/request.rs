//! Sends requests, each with a time limit, and retries what may heal.

use std::time::Duration;

use http::{HeaderValue, header};
use kube::{
    client::Body,
    core::{Status, request, response::StatusDetails},
};
use kubesync_meta::duration::GoDuration;
use serde::de::DeserializeOwned;

use super::{Cause, Cluster, Error};
use crate::{Expired, Object, connection::Session, deadline::Backoff};

const USER_AGENT: &str = concat!("kubesync/", env!("CARGO_PKG_VERSION"));

pub(super) struct Request<'a> {
    /// For errors.
    pub action: String,
    /// Boxed, since each future on the way to the server holds a request.
    pub http: Box<http::Request<Vec<u8>>>,
    /// The object whose Secret values the answer must not repeat.
    pub about: Option<&'a Object>,
}

/// What [`kube::core::Request`] makes.
pub(super) type Built = Result<http::Request<Vec<u8>>, request::Error>;

impl Request<'_> {
    /// One that cannot be built, such as for a name with a slash, is refused as the server would refuse it.
    pub fn new(action: String, built: Built) -> Result<Self, Error> {
        match built {
            Ok(http) => Ok(Self { action, http: http.into(), about: None }),
            Err(error) => {
                let status = Status::failure(&error.to_string(), "BadRequest").with_code(400);
                Err(Error::new(action, Cause::Refused(status.boxed())))
            }
        }
    }

    /// Reads a path that names no object.
    pub fn get(action: String, path: &str) -> Result<Self, Error> {
        Self::new(action, http::Request::get(path).body(Vec::new()).map_err(request::Error::BuildRequest))
    }

    pub fn accepting(mut self, media_types: &'static str) -> Self {
        self.http.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(media_types));
        self
    }
}

impl Cluster {
    /// Runs the credential plugin, if there is one and it has to run, and sends no request.
    pub async fn authenticate(&self) -> Result<(), Error> {
        let failed = |cause| Error::new("get credentials", cause);
        match self.deadline.run(self.shared.transport.session()).await {
            Ok(session) => session.map(drop).map_err(failed),
            Err(expired) => {
                Err(self.timed_out(failed(Cause::Unreachable("they are not there yet".to_owned())), expired))
            }
        }
    }

    /// Blames a credential plugin that was still at work, and else what went wrong before.
    fn timed_out(&self, last: Error, expired: Expired) -> Error {
        Error { cause: self.shared.transport.holdup().unwrap_or(last.cause), ..last }.after(expired)
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Error> {
        let body = self.send_raw(&request).await?;
        // The parser's message may quote the answer, so only the place is given.
        let unreadable = |error: serde_json::Error| format!("the answer cannot be read at byte {}", error.column());
        serde_json::from_slice(&body).map_err(|error| Error::new(request.action, Cause::Unusable(unreadable(error))))
    }

    pub(super) async fn send_raw(&self, request: &Request<'_>) -> Result<Vec<u8>, Error> {
        let failed = |cause: Cause| Error::new(&request.action, cause.tidy(request.about));
        let mut last = failed(Cause::Unreachable("the server has not answered".to_owned()));
        let mut backoff = Backoff::default();
        loop {
            last = match self.deadline.run(self.send_once(request)).await {
                Ok(Ok(body)) => return Ok(body),
                Ok(Err(cause)) => failed(cause),
                Err(expired) => return Err(self.timed_out(last, expired)),
            };
            if !self.retries || !last.is_transient() {
                return Err(last);
            }
            tracing::debug!("retrying: {last}");
            let asked = last.status().and_then(|status| status.details.as_ref()).map(|it| it.retry_after_seconds);
            let pause = backoff.next().max(Duration::from_secs(asked.unwrap_or(0).into()));
            if let Err(expired) = self.deadline.run(tokio::time::sleep(pause)).await {
                return Err(last.after(expired));
            }
        }
    }

    /// A request whose credentials were refused has had no effect, so even a handle that never retries sends it again.
    async fn send_once(&self, request: &Request<'_>) -> Result<Vec<u8>, Cause> {
        let session = self.shared.transport.session().await?;
        match self.exchange(&session, request).await {
            Err(Cause::Refused(status)) if status.code == 401 && session.is_refused() => {
                self.exchange(&*self.shared.transport.session().await?, request).await
            }
            outcome => outcome,
        }
    }

    async fn exchange(&self, session: &Session, request: &Request<'_>) -> Result<Vec<u8>, Cause> {
        let mut http = (*request.http).clone().map(Body::from);
        tracing::debug!("{} {}", http.method(), http.uri());
        let headers = http.headers_mut();
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        if let Some(user) = &self.impersonated {
            let user = HeaderValue::try_from(&**user).map_err(|error| kube::Error::HttpError(error.into()))?;
            headers.insert("impersonate-user", user);
        }
        let exchange = async {
            let (head, body) = session.send(http).await?.into_parts();
            Ok::<_, Cause>((head, body.collect_bytes().await?))
        };
        let limit = self.request_timeout;
        let timed_out =
            |_| Cause::Unreachable(format!("no answer within the request timeout of {}", GoDuration::from(limit)));
        let (head, body) = tokio::time::timeout(limit, exchange).await.map_err(timed_out)??;
        self.pass_on_warnings(request, &head.headers);
        if head.status.is_success() { Ok(body.into()) } else { Err(Cause::Refused(refusal(&head, &body).boxed())) }
    }
}

fn refusal(head: &http::response::Parts, body: &[u8]) -> Status {
    // A proxy or a load balancer answers with a page of its own.
    let status = serde_json::from_slice::<Status>(body).ok().filter(|status| !status.message.is_empty());
    let mut status = status.unwrap_or_else(|| Status::failure(&format!("the server answered {}", head.status), ""));
    if let Some(seconds) = head.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok()) {
        let details = status.details.take().or_else(|| serde_json::from_str("{}").ok());
        status.details = details.map(|details| StatusDetails { retry_after_seconds: seconds, ..details });
    }
    status.with_code(head.status.as_u16())
}

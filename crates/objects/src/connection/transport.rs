//! Sends requests with credentials that are current.
//!
//! A [`Session`] is one set of credentials with the connections that were made for it. The [`Transport`] starts the
//! next when they expire, when the server refuses them, or when their files may have changed.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use futures::future::{BoxFuture, FutureExt as _, WeakShared};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode, header};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::{
    Config,
    client::{Body, ConfigExt as _},
    config::AuthInfo,
};
use tower::{ServiceBuilder, service_fn};

use super::{
    ConnectError, address,
    credentials::{self, Credentials},
    dial::Route,
    proxy::Proxy,
    redirect,
    source::Source,
    target::Target,
    tls::{self, Trust},
};
use crate::Cause;

/// How long a token, a certificate or an authority from a file is used before the file is read again.
const FILE_LIFETIME: Duration = Duration::from_mins(1);

type Renewal = BoxFuture<'static, Result<Arc<Session>, Cause>>;

/// The way to one server, as one user. Clones share the session.
#[derive(Clone)]
pub(crate) struct Transport(Arc<Shared>);

struct Shared {
    target: Target,
    route: Arc<Route>,
    source: Source,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    /// The start of the next session, for all who need it to wait for together. It ends with the last of them.
    renewal: Option<WeakShared<Renewal>>,
}

pub(crate) struct Session {
    client: kube::Client,
    expires: Option<SystemTime>,
    is_renewable: bool,
    is_refused: AtomicBool,
}

impl Transport {
    /// Checks all that can be checked without a request and without running a plugin.
    pub(super) async fn open(target: Target) -> Result<Self, ConnectError> {
        super::install_crypto();
        let name = target.cluster.tls_server_name.clone().map(TryInto::try_into).transpose();
        let tls_server_name = name.map_err(|_| ConnectError::invalid("the TLS server name", "is not a host's name"))?;
        let route = Route { server: target.url.clone(), proxy: Proxy::to(&target)?, tls_server_name }.into();
        let source = Source::of(&target.user, &target.cluster)?;
        let shared = Arc::new(Shared { target, route, source, state: Mutex::default() });
        let session = Arc::clone(&shared).start(None).await?;
        shared.state().session = matches!(shared.source, Source::Stored(_)).then_some(session);
        Ok(Self(shared))
    }

    /// The server's host.
    pub fn host(&self) -> &str {
        address::host(&self.0.target.url)
    }

    /// The current session. That may take as long as a plugin does, so the caller needs a deadline.
    pub async fn session(&self) -> Result<Arc<Session>, Cause> {
        let renewal = {
            let mut state = self.0.state();
            if let Some(session) = state.session.as_ref().filter(|session| session.is_current()) {
                return Ok(Arc::clone(session));
            }
            state.renewal.as_ref().and_then(WeakShared::upgrade).unwrap_or_else(|| {
                let renewal = Arc::clone(&self.0).renew().boxed().shared();
                state.renewal = renewal.downgrade();
                renewal
            })
        };
        renewal.await
    }

    /// What a credential plugin has said, if it was started and has not finished.
    pub fn holdup(&self) -> Option<Cause> {
        let Source::Plugin(plugin) = &self.0.source else { return None };
        self.0.state().renewal.is_some().then(|| Cause::Unreachable(plugin.describe("has not finished")))
    }

    /// A client of kube's that sends each request in the session of its time.
    pub fn into_client(self) -> kube::Client {
        let send = move |request| {
            let transport = self.clone();
            async move { transport.session().await?.send(request).await }
        };
        kube::Client::new(service_fn(send), "default")
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn renew(self: Arc<Self>) -> Result<Arc<Session>, Cause> {
        let started = async {
            let printed = if let Source::Plugin(plugin) = &self.source { Some(plugin.run().await?) } else { None };
            Ok::<_, Cause>(Arc::clone(&self).start(printed).await?)
        };
        let started = started.await;
        let mut state = self.state();
        state.renewal = None;
        let session = match (started, &self.source, &state.session) {
            // A file may be removed once it has been read, or be caught half written.
            (Err(cause), Source::Stored(_), Some(last)) => {
                tracing::warn!("going on with the credentials that were read before: {cause}");
                Arc::new(Session::new(last.client.clone(), Some(SystemTime::now() + FILE_LIFETIME), last.is_renewable))
            }
            (started, ..) => started?,
        };
        Ok(Arc::clone(state.session.insert(session)))
    }

    /// Starts a session, with what a plugin `printed`. Files and an auth-provider's program may block.
    async fn start(self: Arc<Self>, printed: Option<Credentials>) -> Result<Arc<Session>, ConnectError> {
        let started = tokio::task::spawn_blocking(move || {
            let (user, is_renewable) = (&self.target.user, self.source.is_renewable());
            let credentials = match &self.source {
                Source::Stored(stored) => {
                    let has_files = is_renewable || self.target.cluster.certificate_authority.is_some();
                    let expires =
                        (has_files && user.auth_provider.is_none()).then(|| SystemTime::now() + FILE_LIFETIME);
                    Credentials { expires, ..Credentials::read(stored)? }
                }
                Source::Plugin(_) => printed.unwrap_or_default(),
            };
            Ok(Arc::new(Session::new(self.client(&credentials)?, credentials.expires, is_renewable)))
        });
        started.await.map_err(|error| ConnectError::Client(error.to_string()))?
    }

    fn client(&self, credentials: &Credentials) -> Result<kube::Client, ConnectError> {
        let trust = if self.route.needs_tls() { credentials::trust(&self.target.cluster)? } else { Trust::Anyone };
        let (route, tls) = (Arc::clone(&self.route), Arc::new(tls::config(&trust, credentials.identity.as_ref())?));
        let connector = service_fn(move |_| Arc::clone(&route).dial(Arc::clone(&tls)).boxed());
        let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        let pool = pool.pool_timer(TokioTimer::new()).build(connector);

        let config = self.config(credentials)?;
        let headers = config.extra_headers_layer().map_err(|_| bad_impersonation())?;
        let provider = config.auth_layer().map_err(|error| ConnectError::Client(Cause::from(error).to_string()))?;
        let stack = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(provider).layer(headers);
        Ok(kube::Client::new(stack.service_fn(move |request| redirect::follow(pool.clone(), request)), "default"))
    }

    /// What kube's layers need: the URL, the headers, whom to impersonate, and an auth-provider.
    fn config(&self, credentials: &Credentials) -> Result<Config, ConnectError> {
        let user = &self.target.user;
        let has_details = user.impersonate_uid.is_some()
            || user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())
            || user.impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty());
        if has_details && user.impersonate.is_none() {
            return Err(ConnectError::invalid("the user", "has as-uid, as-groups or as-user-extra without as"));
        }
        let url = self.target.url.as_str().parse();
        let mut config =
            Config::new(url.map_err(|error| ConnectError::invalid("the server's address", format!("has an {error}")))?);
        let auth_provider = user.auth_provider.clone().filter(|_| credentials.authorization.is_none());
        let (impersonate_uid, impersonate_user_extra) =
            (user.impersonate_uid.clone(), user.impersonate_user_extra.clone());
        config.auth_info = AuthInfo { auth_provider, impersonate_uid, impersonate_user_extra, ..AuthInfo::default() };
        // kube takes these names only in ASCII.
        let groups = user.impersonate_groups.iter().flatten().map(|group| ("impersonate-group", group));
        for (header, name) in user.impersonate.iter().map(|name| ("impersonate-user", name)).chain(groups) {
            let name = HeaderValue::from_bytes(name.as_bytes()).map_err(|_| bad_impersonation())?;
            config.headers.push((HeaderName::from_static(header), name));
        }
        config.headers.extend(credentials.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        config.headers.extend(self.route.proxy_authorization()?.map(|value| (header::PROXY_AUTHORIZATION, value)));
        Ok(config)
    }
}

fn bad_impersonation() -> ConnectError {
    ConnectError::invalid("the user to impersonate", "has a control character, or another that a header cannot hold")
}

impl Session {
    fn new(client: kube::Client, expires: Option<SystemTime>, is_renewable: bool) -> Self {
        Self { client, expires, is_renewable, is_refused: AtomicBool::new(false) }
    }

    /// By the wall clock, which goes on while a laptop sleeps.
    fn is_current(&self) -> bool {
        !self.is_refused() && self.expires.is_none_or(|expires| SystemTime::now() < expires)
    }

    /// Whether the server has refused these credentials, and the next session may have better ones.
    pub fn is_refused(&self) -> bool {
        self.is_refused.load(Ordering::Relaxed)
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, Cause> {
        let response = self.client.send(request).await?;
        if self.is_renewable && response.status() == StatusCode::UNAUTHORIZED {
            self.is_refused.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }
}

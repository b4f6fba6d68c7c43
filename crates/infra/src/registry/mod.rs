//! An OCI registry that is also a Helm chart repository. It is read-only to its clients, and holds all in memory.

mod api;
mod range;
mod shelf;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kubesync_source::Login;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub use self::shelf::{CHARTS, Files, InvalidChart, Shelf};
use crate::http::serve;
use crate::pki;

/// The registry could not be started.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the registry cannot listen on {address}")]
    Listen { address: IpAddr, source: std::io::Error },
    #[error("cannot make the registry's certificate")]
    Certificate(#[from] pki::Error),
}

/// One of the ports at which the same content is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    /// HTTP, open to all.
    Plain,
    /// HTTPS, with a private authority.
    Secure,
    /// The same, behind a login.
    Private,
}

impl Door {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Plain, Self::Secure, Self::Private];
}

/// A running registry. It stops when it is dropped.
pub struct Registry {
    shelf: Arc<Mutex<Shelf>>,
    authority: String,
    /// In the order of [`Door::ALL`].
    doors: Vec<(SocketAddr, AbortOnDropHandle<()>)>,
}

impl Registry {
    /// Listens on free ports of `address`. [`Door::Private`] admits only `login`.
    pub async fn start(address: IpAddr, login: &Login) -> Result<Self, Error> {
        let cannot_listen = |source| Error::Listen { address, source };
        let (shelf, authority) = (Arc::<Mutex<Shelf>>::default(), pki::Authority::new("kubesync registry")?);
        let acceptor = authority.server(address)?.acceptor().map_err(cannot_listen)?;
        let mut doors = Vec::new();
        for door in Door::ALL {
            let listener = TcpListener::bind((address, 0)).await.map_err(cannot_listen)?;
            let (place, shelf) = (listener.local_addr().map_err(cannot_listen)?, Arc::clone(&shelf));
            let login = (door == Door::Private).then(|| login.clone());
            let task = serve(listener, (door != Door::Plain).then(|| acceptor.clone()), move |request| {
                std::future::ready(api::answer(&lock(&shelf), login.as_ref(), &request))
            });
            doors.push((place, task));
        }
        Ok(Self { shelf, authority: authority.certificate(), doors })
    }

    /// Where a door is.
    pub fn address(&self, door: Door) -> SocketAddr {
        self.doors[door as usize].0
    }

    /// The certificate that clients must trust, as PEM.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// Its content. A change is visible to clients at once.
    pub fn shelf(&self) -> MutexGuard<'_, Shelf> {
        lock(&self.shelf)
    }
}

fn lock(shelf: &Mutex<Shelf>) -> MutexGuard<'_, Shelf> {
    shelf.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Serves a folder of repositories, read-only, over SSH. `git upload-pack` does git's protocol.
//!
//! It is for tests, and has one algorithm of each kind. A general SSH crate would bring a second crypto library,
//! and `sshd` needs an account and a set-up.

mod keys;
mod session;
mod transport;
mod wire;

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use self::keys::Key;
use super::server::{self, Error};
use super::{Repository, server::path_in};
use crate::http::serve_connections;

/// A running SSH server that admits one key. It stops when it is dropped.
pub struct SshServer {
    site: Arc<Site>,
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

/// What all connections share.
struct Site {
    root: PathBuf,
    host_key: Key,
    user_key: Key,
}

impl SshServer {
    /// Serves the repositories in `root`, including those that are made later, on a free port of `address`.
    pub async fn start(root: &Path, address: IpAddr) -> Result<Self, Error> {
        let key = || Key::generate().map_err(|source| Error::Listen { address, source });
        let site = Arc::new(Site { root: root.to_owned(), host_key: key()?, user_key: key()? });
        let (listener, address) = server::listen(address).await?;
        let shared = Arc::clone(&site);
        let task = serve_connections(listener, move |stream| session::serve(stream, Arc::clone(&shared)));
        Ok(Self { site, address, _task: task })
    }

    /// The URL of a repository in the served folder.
    pub fn url(&self, repository: &Repository) -> Result<String, Error> {
        Ok(format!("ssh://git@{}/{}", self.address, path_in(&self.site.root, repository)?.display()))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The private key that it admits, in OpenSSH's format.
    pub fn user_key(&self) -> String {
        self.site.user_key.private_file()
    }

    /// Its line for a `known_hosts` file.
    pub fn known_hosts(&self) -> String {
        format!("[{}]:{} {}\n", self.address.ip(), self.address.port(), self.site.host_key.public_line())
    }
}

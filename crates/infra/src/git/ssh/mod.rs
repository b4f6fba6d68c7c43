//! Serves a folder of repositories, read-only, over SSH. `git upload-pack` does git's protocol.

mod session;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use russh::keys::ssh_key::{LineEnding, private::Ed25519Keypair};
use russh::keys::{PrivateKey, PublicKey};
use russh::{MethodKind, server::Config};
use tokio_util::task::AbortOnDropHandle;

use super::server::{self, Error};
use super::{Repository, server::path_in};
use crate::http::serve_connections;

/// A running SSH server that admits one key. It stops when it is dropped.
pub struct SshServer {
    site: Arc<Site>,
    address: SocketAddr,
    /// The private key that it admits, and its own public one, as files hold them.
    user_key: String,
    host_key: String,
    _task: AbortOnDropHandle<()>,
}

/// What all connections share.
struct Site {
    root: PathBuf,
    config: Arc<Config>,
    user_key: PublicKey,
}

impl SshServer {
    /// Serves the repositories in `root`, including those that are made later, on a free port of `address`.
    pub async fn start(root: &Path, address: IpAddr) -> Result<Self, Error> {
        let failed = |source| Error::Listen { address, source };
        let (host, user) = (new_key().map_err(failed)?, new_key().map_err(failed)?);
        let host_key = host.public_key().to_openssh().map_err(io::Error::other).map_err(failed)?;
        let user_key = user.to_openssh(LineEnding::LF).map_err(io::Error::other).map_err(failed)?.to_string();
        let mut config = Config::default();
        config.keys = vec![host];
        config.methods = [MethodKind::PublicKey][..].into();
        // Every login starts with a refused attempt, which must not slow each fetch.
        config.auth_rejection_time = Duration::ZERO;
        let site = Arc::new(Site { root: root.to_owned(), config: config.into(), user_key: user.public_key().clone() });
        let (listener, address) = server::listen(address).await?;
        let shared = Arc::clone(&site);
        let task = serve_connections(listener, move |stream| session::serve(stream, Arc::clone(&shared)));
        Ok(Self { site, address, user_key, host_key, _task: task })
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
        self.user_key.clone()
    }

    /// Its line for a `known_hosts` file.
    pub fn known_hosts(&self) -> String {
        format!("[{}]:{} {}\n", self.address.ip(), self.address.port(), self.host_key)
    }
}

fn new_key() -> io::Result<PrivateKey> {
    let seed = kubesync_objects::random_bytes().map_err(io::Error::other)?;
    Ok(Ed25519Keypair::from_seed(&seed).into())
}

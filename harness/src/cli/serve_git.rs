//! `kubesync serve-git`, which the provider starts.

use std::{net::IpAddr, path::PathBuf};

use anyhow::Context as _;
use kubesync_infra::git::{Repository, Server, ServerOptions};

use crate::{exit::Exit, terminal::say};

/// Print a URL at which a repository can be read, and serve it until killed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubesync serve-git config.git 127.0.0.1")]
pub struct Args {
    /// A bare repository
    repository: PathBuf,
    /// Where to listen
    address: IpAddr,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let repository = Repository::open(&self.repository)?;
        let folder = repository.path().parent().context("the repository is in no folder")?;
        let server = Server::start(folder, ServerOptions { address: self.address, ..ServerOptions::default() }).await?;
        say(server.url(&repository)?);
        std::future::pending().await
    }
}

//! One connection: a login by public key, then channels that each run `git upload-pack`.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use kubesync_source::git;
use russh::keys::PublicKey;
use russh::server::{self, Auth, ChannelOpenHandle, Msg, PublicKeyOffer, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId, ChannelMsg};
use tokio::io::AsyncWriteExt as _;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::Site;

const STDERR: u32 = 1;
const BUFFER: usize = 32 * 1024;

struct Connection {
    site: Arc<Site>,
    /// They end with the connection.
    channels: JoinSet<Result<(), russh::Error>>,
}

pub(super) async fn serve(stream: TcpStream, site: Arc<Site>) -> io::Result<()> {
    let (config, connection) = (Arc::clone(&site.config), Connection { site, channels: JoinSet::new() });
    let (_handle, session) = server::start_stream(config, stream, connection).await.map_err(io::Error::other)?;
    Box::pin(session).await.map_err(io::Error::other)
}

impl Connection {
    fn admit(&self, key: &PublicKey) -> Auth {
        if key.key_data() == self.site.user_key.key_data() { Auth::Accept } else { Auth::reject() }
    }
}

impl server::Handler for Connection {
    type Error = russh::Error;

    async fn auth_publickey_offered(&mut self, _: &str, offer: PublicKeyOffer<'_>) -> Result<Auth, Self::Error> {
        Ok(self.admit(offer.public_key))
    }

    async fn auth_publickey(&mut self, _: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        Ok(self.admit(key.public_key))
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        reply.accept().await;
        self.channels.spawn(run(channel, self.site.root.clone()));
        Ok(())
    }

    async fn exec_request(&mut self, channel: ChannelId, _: &[u8], session: &mut Session) -> Result<(), Self::Error> {
        session.channel_success(channel)
    }
}

/// Waits for the channel's command, and runs it if it may be run.
async fn run(mut channel: Channel<Msg>, root: PathBuf) -> Result<(), russh::Error> {
    let mut program = git::client();
    let path = loop {
        match channel.wait().await {
            Some(ChannelMsg::SetEnv { variable_name, variable_value, .. }) if variable_name == "GIT_PROTOCOL" => {
                program.env(variable_name, variable_value);
            }
            Some(ChannelMsg::Exec { command, .. }) => break repository(&String::from_utf8_lossy(&command)),
            Some(ChannelMsg::RequestShell { .. } | ChannelMsg::RequestSubsystem { .. }) | None => break None,
            Some(_) => {}
        }
    };
    let (mut input, output) = channel.split();
    let (mut code, mut stderr) = (1, b"only git-upload-pack of a repository is served\n".to_vec());
    if let Some(path) = path {
        program.current_dir(root).args(["upload-pack", "--"]).arg(path);
        let (ours, theirs) = tokio::io::duplex(BUFFER);
        let (stdout, mut stdin) = tokio::io::split(ours);
        let feed = async {
            // A program that has stopped reading explains itself through its exit status.
            tokio::io::copy(&mut input.make_reader(), &mut stdin).await.ok();
            stdin.shutdown().await.ok();
            // The connection stands still while a channel's messages are not taken.
            while input.wait().await.is_some() {}
            // A client ends its input before it has read all of the output.
            std::future::pending().await
        };
        let relay = async { Ok(program.relay(theirs).await.map_err(io::Error::other)?) };
        let ended = tokio::select! {
            never = feed => never,
            both = async { tokio::try_join!(relay, output.data(stdout)) } => both,
        };
        (code, stderr) = match ended {
            Ok((ended, ())) => (ended.status.code().unwrap_or(1).unsigned_abs(), ended.stderr),
            Err(error) => (1, format!("{error}\n").into_bytes()),
        };
    }
    output.extended_data_bytes(STDERR, stderr).await?;
    output.exit_status(code).await?;
    output.eof().await?;
    output.close().await
}

/// The folder that a command wants to fetch from. No shell ever sees the command.
fn repository(command: &str) -> Option<PathBuf> {
    let path = Path::new(command.strip_prefix("git-upload-pack '")?.strip_suffix('\'')?.trim_start_matches('/'));
    path.components().all(|part| matches!(part, Component::Normal(_))).then(|| Path::new(".").join(path))
}

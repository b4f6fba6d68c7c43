//! One connection: a login by public key (RFC 4252), then one channel that runs `git upload-pack` (RFC 4254).

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use kubesync_source::{Program, git};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _, DuplexStream, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::Site;
use super::transport::{Receiver, Sender, handshake};
use super::wire::{Fields, Message, invalid};

const SERVICE_REQUEST: u8 = 5;
const SERVICE_ACCEPT: u8 = 6;
const USERAUTH_REQUEST: u8 = 50;
const USERAUTH_FAILURE: u8 = 51;
const USERAUTH_SUCCESS: u8 = 52;
const USERAUTH_PK_OK: u8 = 60;
const CHANNEL_OPEN: u8 = 90;
const CHANNEL_OPEN_CONFIRMATION: u8 = 91;
const CHANNEL_WINDOW_ADJUST: u8 = 93;
const CHANNEL_DATA: u8 = 94;
const CHANNEL_EXTENDED_DATA: u8 = 95;
const CHANNEL_EOF: u8 = 96;
const CHANNEL_CLOSE: u8 = 97;
const CHANNEL_REQUEST: u8 = 98;
const CHANNEL_SUCCESS: u8 = 99;
const CHANNEL_FAILURE: u8 = 100;
const STDERR: u32 = 1;
/// More than a fetch ever sends, so the client's window never needs to grow.
const WINDOW: u32 = 1 << 30;
const CHUNK: u32 = 32 * 1024;

/// The client's end of the channel.
#[derive(Clone, Copy)]
struct Channel {
    id: u32,
    window: u32,
    max_packet: u32,
}

pub(super) async fn serve(stream: TcpStream, site: Arc<Site>) -> io::Result<()> {
    let (mut receiver, mut sender, session) = handshake(stream, &site.host_key).await?;
    log_in(&mut receiver, &mut sender, &session, &site).await?;
    let (channel, program) = await_command(&mut receiver, &mut sender, &site.root).await?;

    let (ours, theirs) = tokio::io::duplex(CHUNK as usize);
    let (stdout, stdin) = tokio::io::split(ours);
    let (grant, granted) = watch::channel(u64::from(channel.window));
    let run = async move {
        let Some(mut program) = program else {
            return Ok((1, b"only git-upload-pack of a repository is served\n".into()));
        };
        let output = program.relay(theirs).await.map_err(io::Error::other)?;
        Ok((output.status.code().unwrap_or(1).unsigned_abs(), output.stderr))
    };
    let answer = async {
        let ((code, stderr), ()) = tokio::try_join!(run, send_output(stdout, &mut sender, channel, granted))?;
        let about = |kind| Message::new(kind).number(channel.id);
        sender.send(about(CHANNEL_EXTENDED_DATA).number(STDERR).text(&stderr[..stderr.len().min(1024)])).await?;
        sender.send(about(CHANNEL_REQUEST).text("exit-status").raw(&[0]).number(code)).await?;
        sender.send(about(CHANNEL_EOF)).await?;
        sender.send(about(CHANNEL_CLOSE)).await
    };
    // This ends when the client hangs up, which is an error to the reader.
    tokio::try_join!(answer, take_input(&mut receiver, stdin, grant)).map(drop)
}

async fn log_in(receiver: &mut Receiver, sender: &mut Sender, session: &[u8], site: &Site) -> io::Result<()> {
    loop {
        let message = receiver.next().await?;
        let mut fields = Fields(&message);
        let mut reply = Message::new(USERAUTH_FAILURE).text("publickey").raw(&[0]);
        match fields.byte()? {
            SERVICE_REQUEST => reply = Message::new(SERVICE_ACCEPT).text(fields.text()?),
            USERAUTH_REQUEST if [fields.text()?, fields.text()?, fields.text()?][2] == b"publickey" => {
                let (is_signed, algorithm, key) = (fields.byte()? != 0, fields.text()?, fields.text()?);
                let Message(signed) = Message::default().text(session).raw(&message[..message.len() - fields.0.len()]);
                if key == site.user_key.public() && !is_signed {
                    reply = Message::new(USERAUTH_PK_OK).text(algorithm).text(key);
                } else if is_signed && site.user_key.has_signed(&signed, fields.text()?) {
                    return sender.send(Message::new(USERAUTH_SUCCESS)).await;
                }
            }
            USERAUTH_REQUEST => {}
            _ => return Err(invalid("the client has not logged in")),
        }
        sender.send(reply).await?;
    }
}

/// Opens the channel, and gives the program that the client asks for, if it may have it.
async fn await_command(
    receiver: &mut Receiver,
    sender: &mut Sender,
    root: &Path,
) -> io::Result<(Channel, Option<Program>)> {
    let message = receiver.next().await?;
    let mut fields = Fields(&message);
    if fields.byte()? != CHANNEL_OPEN || fields.text()? != b"session" {
        return Err(invalid("only a session is served"));
    }
    let channel = Channel { id: fields.number()?, window: fields.number()?, max_packet: fields.number()? };
    sender
        .send(Message::new(CHANNEL_OPEN_CONFIRMATION).number(channel.id).number(0).number(WINDOW).number(CHUNK))
        .await?;

    let mut program = git::client();
    loop {
        let message = receiver.next().await?;
        let mut fields = Fields(&message);
        if fields.byte()? != CHANNEL_REQUEST {
            return Err(invalid("the channel has no command yet"));
        }
        let (_, request, wants_reply) = (fields.number()?, fields.text()?, fields.byte()? != 0);
        if wants_reply {
            let reply = if request == b"exec" || request == b"env" { CHANNEL_SUCCESS } else { CHANNEL_FAILURE };
            sender.send(Message::new(reply).number(channel.id)).await?;
        }
        if request == b"env" && fields.text()? == b"GIT_PROTOCOL" {
            program.env("GIT_PROTOCOL", &*String::from_utf8_lossy(fields.text()?));
        } else if request == b"exec" {
            let path = repository(&String::from_utf8_lossy(fields.text()?));
            program.current_dir(root).args(["upload-pack", "--"]).args(&path);
            return Ok((channel, path.map(|_| program)));
        }
    }
}

/// The folder that a command wants to fetch from. No shell ever sees the command.
fn repository(command: &str) -> Option<PathBuf> {
    let path = Path::new(command.strip_prefix("git-upload-pack '")?.strip_suffix('\'')?.trim_start_matches('/'));
    path.components().all(|part| matches!(part, Component::Normal(_))).then(|| Path::new(".").join(path))
}

/// `granted` is how many bytes the client has made room for, in all.
async fn send_output(
    mut stdout: ReadHalf<DuplexStream>,
    sender: &mut Sender,
    channel: Channel,
    mut granted: watch::Receiver<u64>,
) -> io::Result<()> {
    let mut sent = 0;
    loop {
        let room = *granted.wait_for(|granted| *granted > sent).await.map_err(io::Error::other)? - sent;
        let mut chunk = Vec::with_capacity(CHUNK as usize);
        if (&mut stdout).take(room.min(channel.max_packet.min(CHUNK).into())).read_buf(&mut chunk).await? == 0 {
            return Ok(());
        }
        sent += chunk.len() as u64;
        sender.send(Message::new(CHANNEL_DATA).number(channel.id).text(chunk)).await?;
    }
}

async fn take_input(
    receiver: &mut Receiver,
    mut stdin: WriteHalf<DuplexStream>,
    grant: watch::Sender<u64>,
) -> io::Result<()> {
    loop {
        let message = receiver.next().await?;
        let mut fields = Fields(&message);
        // A program that has stopped reading explains itself through its exit status.
        match (fields.byte()?, fields.number()?) {
            (CHANNEL_DATA, _) => drop(stdin.write_all(fields.text()?).await),
            (CHANNEL_EOF, _) => drop(stdin.shutdown().await),
            (CHANNEL_WINDOW_ADJUST, _) => {
                let more = fields.number()?;
                grant.send_modify(|granted| *granted += u64::from(more));
            }
            _ => {}
        }
    }
}

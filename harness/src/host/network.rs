//! A network of its own for each program.
//!
//! Config Sync's programs all want port 8080 and may probe a cloud's metadata address. In a namespace with only
//! loopback they reach nothing but two ports, which are relayed through Unix sockets.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::Context;
use futures::Stream;
use kubesync_infra::command;
use kubesync_infra::files::cannot;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::process::Command;

/// Inside a namespace, the API server.
pub const API_SERVER: &str = "127.0.0.1:6443";
/// Where Config Sync always sends its metrics.
const COLLECTOR: &str = "127.0.0.1:4317";
pub(super) const API_SERVER_SOCKET: &str = "api.sock";
pub(super) const COLLECTOR_SOCKET: &str = "otlp.sock";

/// Root in a user namespace may bring loopback up. With a PID namespace, the end of `unshare` is the end of all.
fn unshare() -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--net", "--pid", "--kill-child", "--"]);
    unshare.args(["/bin/sh", "-c", r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#, "isolate"]);
    unshare.stdin(Stdio::null()).kill_on_drop(true);
    unshare
}

/// Fails if this machine cannot make such namespaces.
pub(super) async fn check() -> anyhow::Result<()> {
    let made = command::text(unshare().arg("true")).await;
    made.map(drop).context("--config-sync-bin needs Linux with unprivileged user namespaces, `unshare` and `ip`")
}

/// A command that runs `program` in `folder`, connected to nothing but the sockets there. Add its arguments.
pub(super) fn isolated(folder: &Path, program: &Path) -> io::Result<Command> {
    let mut command = unshare();
    command.arg(std::env::current_exe()?).args(["isolated", "--"]).arg(program).current_dir(folder);
    Ok(command)
}

/// The inside of [`isolated`]: relays the two ports until the program ends.
pub async fn run_inside(program: &OsString, args: &[OsString]) -> io::Result<ExitStatus> {
    let api_server = relay_out(TcpListener::bind(API_SERVER).await?, API_SERVER_SOCKET);
    let collector = relay_out(TcpListener::bind(COLLECTOR).await?, COLLECTOR_SOCKET);
    let mut child = Command::new(program).args(args).spawn()?;
    tokio::select! {
        status = child.wait() => status,
        Err(error) = api_server => Err(error),
        Err(error) = collector => Err(error),
    }
}

/// Listens at `path`, in place of the socket of an earlier start.
pub(super) fn listen(path: &Path) -> anyhow::Result<UnixListener> {
    std::fs::remove_file(path).ok();
    Ok(UnixListener::bind(path).map_err(cannot("listen on", path))?)
}

pub(super) fn connections(listener: UnixListener) -> impl Stream<Item = io::Result<UnixStream>> {
    futures::stream::poll_fn(move |context| listener.poll_accept(context).map_ok(|(stream, _)| stream).map(Some))
}

async fn relay_out(listener: TcpListener, socket: &'static str) -> io::Result<Infallible> {
    loop {
        let (tcp, _) = listener.accept().await?;
        tokio::spawn(async move { join(tcp, UnixStream::connect(socket).await?).await });
    }
}

/// The outside of the relay to the API server. Each connection ends with its program.
pub(super) async fn relay_on(listener: UnixListener, address: &str) -> io::Result<Infallible> {
    loop {
        let ((unix, _), address) = (listener.accept().await?, address.to_owned());
        tokio::spawn(async move { join(TcpStream::connect(address).await?, unix).await });
    }
}

async fn join(mut tcp: TcpStream, mut unix: UnixStream) -> io::Result<()> {
    tcp.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut tcp, &mut unix).await.map(drop)
}

//! A network of its own for each program.
//!
//! Config Sync's programs all want port 8080 and may probe a cloud's metadata address. In a namespace with only
//! loopback they reach nothing but a few ports, which are relayed through Unix sockets: those of the API server, the
//! collector, and the sources' servers on this machine.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Context;
use futures::Stream;
use kubesync_infra::files::cannot;
use kubesync_infra::http::accept;
use kubesync_source::program::{Program, UNTIL_DROPPED};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};

/// Inside a namespace, the API server.
pub const API_SERVER: &str = "127.0.0.1:6443";
/// Where Config Sync always sends its metrics.
const COLLECTOR: &str = "127.0.0.1:4317";
pub(super) const API_SERVER_SOCKET: &str = "api.sock";
pub(super) const COLLECTOR_SOCKET: &str = "otlp.sock";
/// With a port's number after it.
const SOURCE_SOCKET: &str = "port-";

/// Root in a user namespace may bring loopback up. With a PID namespace, the end of `unshare` is the end of all.
fn unshare(limit: Duration) -> Program {
    let mut unshare = Program::bare("unshare", limit);
    unshare.args(["--user", "--map-root-user", "--net", "--pid", "--kill-child", "--"]);
    unshare.args(["/bin/sh", "-c", r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#, "isolate"]);
    unshare
}

/// Fails if this machine cannot make such namespaces.
pub(super) async fn check() -> anyhow::Result<()> {
    let made = unshare(Duration::from_mins(1)).arg("true").text().await;
    made.map(drop).context("--config-sync-bin needs Linux with unprivileged user namespaces, `unshare` and `ip`")
}

/// A command that runs `program` in `folder`, connected to nothing but the sockets there. Add its arguments.
pub(super) fn isolated(folder: &Path, program: &Path) -> io::Result<Program> {
    let mut command = unshare(UNTIL_DROPPED);
    command.arg(std::env::current_exe()?).args(["isolated", "--"]).arg(program).current_dir(folder);
    Ok(command)
}

/// The inside of [`isolated`]: relays the ports until the program ends.
pub async fn run_inside(program: &OsString, args: &[OsString]) -> anyhow::Result<ExitStatus> {
    let mut sockets =
        vec![(API_SERVER.to_owned(), API_SERVER_SOCKET.into()), (COLLECTOR.into(), COLLECTOR_SOCKET.into())];
    for entry in std::fs::read_dir(".")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some(port) = name.strip_prefix(SOURCE_SOCKET) {
            sockets.push((format!("127.0.0.1:{port}"), name));
        }
    }
    for (address, socket) in sockets {
        tokio::spawn(relay_out(TcpListener::bind(address).await?, socket));
    }
    Ok(Program::inheriting(program, UNTIL_DROPPED).args(args).attached().await?)
}

/// Lets the programs in `folder` reach a port of this machine's loopback, by the same number.
pub(super) fn open_port(folder: &Path, port: u16) -> anyhow::Result<impl Future<Output = Infallible> + use<>> {
    Ok(relay_on(listen(&folder.join(format!("{SOURCE_SOCKET}{port}")))?, format!("127.0.0.1:{port}")))
}

/// Listens at `path`, in place of the socket of an earlier start.
pub(super) fn listen(path: &Path) -> anyhow::Result<UnixListener> {
    std::fs::remove_file(path).ok();
    Ok(UnixListener::bind(path).map_err(cannot("listen on", path))?)
}

pub(super) fn connections(listener: UnixListener) -> impl Stream<Item = io::Result<UnixStream>> {
    futures::stream::unfold(listener, async |listener| Some((Ok(accept(|| listener.accept()).await.0), listener)))
}

async fn relay_out(listener: TcpListener, socket: String) -> Infallible {
    loop {
        let ((tcp, _), socket) = (accept(|| listener.accept()).await, socket.clone());
        tokio::spawn(async move { join(tcp, UnixStream::connect(socket).await?).await });
    }
}

/// The outside of a relay. Each connection ends with its program.
pub(super) async fn relay_on(listener: UnixListener, address: String) -> Infallible {
    loop {
        let ((unix, _), address) = (accept(|| listener.accept()).await, address.clone());
        tokio::spawn(async move { join(TcpStream::connect(address).await?, unix).await });
    }
}

async fn join(mut tcp: TcpStream, mut unix: UnixStream) -> io::Result<()> {
    tcp.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut tcp, &mut unix).await.map(drop)
}

//! The life of a provider's process: the handshake, the socket, logging, and the ways in which it ends.

use std::{env, io::Write as _, path::PathBuf, sync::Arc, time::Duration};

use base64::{Engine as _, engine::general_purpose::STANDARD_NO_PAD};
use futures::{Stream, StreamExt as _, stream};
use serde_json::json;
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::UnixListener,
    signal::unix::{SignalKind, signal},
};
use tonic::transport::{Server, server::Connected};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    layer::SubscriberExt as _,
    registry::LookupSpan,
};

use crate::{Provider, ServeError, tls, wire::Service};

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// Serves the provider until Terraform is done with it. With `TF_LOG` set, it logs the modules that start with
/// `log_target`; other crates' logs could hold credentials.
pub async fn serve<P: Provider>(log_target: &str) -> Result<(), ServeError> {
    if env::var("TF_PLUGIN_MAGIC_COOKIE").as_deref() != Ok(MAGIC_COOKIE) {
        return Err(ServeError::NotAPlugin);
    }
    // Terraform's crash report starts at a line with this prefix.
    std::panic::set_hook(Box::new(|panic| eprintln!("panic: {panic}")));
    start_logging(log_target);
    // Ctrl-C reaches the whole process group. Terraform then asks us to stop, and waits for the state.
    let _interrupts = signal(SignalKind::interrupt())?;

    let Socket { path: socket, listener, _folder } = Socket::open()?;
    let announce = |certificate: &[u8]| {
        let mut stdout = std::io::stdout();
        writeln!(stdout, "1|6|unix|{}|grpc|{}", socket.display(), STANDARD_NO_PAD.encode(certificate))?;
        stdout.flush()
    };

    // Terraform always sets the first. Whoever sets only the cookie means to attach runs with `TF_REATTACH_PROVIDERS`.
    if env::var_os("PLUGIN_PROTOCOL_VERSIONS").or_else(|| env::var_os("PLUGIN_CLIENT_CERT")).is_none() {
        announce(&[])?;
        return run_attached::<P>(listener).await;
    }
    let connections = stream::poll_fn(move |context| listener.poll_accept(context).map(|it| Some(it.map(|it| it.0))));
    let Ok(client_certificate) = env::var("PLUGIN_CLIENT_CERT") else {
        announce(&[])?;
        return run::<P, _>(connections).await;
    };
    let (acceptor, certificate) = tls::acceptor(&client_certificate)?;
    announce(&certificate)?;
    let handshakes = connections.map(move |connection| {
        let acceptor = acceptor.clone();
        async move { acceptor.accept(connection?).await }
    });
    // A stranger's handshake must neither end nor hold up the accepting.
    run::<P, _>(handshakes.buffer_unordered(usize::MAX).filter(|accepted| std::future::ready(accepted.is_ok()))).await
}

/// Serves any number of runs until it is interrupted, after printing the variable that attaches them to it as `source`.
pub async fn serve_for_debugging<P: Provider>(log_target: &str, source: &str) -> Result<(), ServeError> {
    start_logging(log_target);
    let Socket { path, listener, _folder } = Socket::open()?;
    let address = json!({ "Network": "unix", "String": path.to_string_lossy() });
    let attachment = json!({
        source: { "Protocol": "grpc", "ProtocolVersion": 6, "Pid": std::process::id(), "Test": true, "Addr": address }
    });
    let quoted = attachment.to_string().replace('\'', r"'\''");
    writeln!(std::io::stdout(), "export TF_REATTACH_PROVIDERS='{quoted}'")?;
    run_attached::<P>(listener).await
}

/// A socket in a folder that other users cannot enter.
struct Socket {
    path: PathBuf,
    listener: UnixListener,
    _folder: TempDir,
}

impl Socket {
    fn open() -> std::io::Result<Self> {
        let parent = env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(env::temp_dir, Into::into);
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("plugin").permissions(private).tempdir_in(parent)?;
        let path = folder.path().join("socket");
        Ok(Self { listener: UnixListener::bind(&path)?, path, _folder: folder })
    }
}

/// Terraform connects once for each process that it would have started. So each connection gets a provider of its
/// own, and one alias never acts with the settings of another.
async fn run_attached<P: Provider>(listener: UnixListener) -> Result<(), ServeError> {
    let (mut interrupts, mut terminations) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    loop {
        let connection = tokio::select! {
            accepted = listener.accept() => {
                // A lack of file descriptors passes.
                let Ok((connection, _)) = accepted else {
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                    continue;
                };
                connection
            }
            _ = interrupts.recv() => return Ok(()),
            _ = terminations.recv() => return Ok(()),
        };
        let service = Arc::new(Service::<P>::new());
        let router = tower::service_fn(move |request| Arc::clone(&service).route(request));
        // This returns once the connection has a task of its own.
        Server::builder().serve_with_incoming(router, stream::iter([std::io::Result::Ok(connection)])).await?;
    }
}

async fn run<P: Provider, Io>(connections: impl Stream<Item = std::io::Result<Io>>) -> Result<(), ServeError>
where
    Io: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
{
    let service = Arc::new(Service::<P>::new());
    let shutdown = service.shutdown.clone().cancelled_owned();
    let router = tower::service_fn(move |request| Arc::clone(&service).route(request));
    tokio::select! {
        served = Server::builder().serve_with_incoming_shutdown(router, connections, shutdown) => Ok(served?),
        () = orphaned() => Ok(()),
    }
}

/// A killed Terraform says nothing, and no portable call waits for a parent's end.
async fn orphaned() {
    let parent = std::os::unix::process::parent_id();
    while std::os::unix::process::parent_id() == parent {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

fn start_logging(target: &str) {
    if env::var_os("TF_LOG").or_else(|| env::var_os("TF_LOG_PROVIDER")).is_some() {
        let lines = tracing_subscriber::fmt::layer().event_format(Bracketed).with_writer(std::io::stderr);
        let subscriber =
            tracing_subscriber::registry().with(lines).with(Targets::new().with_target(target, Level::DEBUG));
        tracing::subscriber::set_global_default(subscriber).ok();
    }
}

/// Terraform takes a line's level from a prefix such as `[DEBUG]`.
struct Bracketed;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Bracketed {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        write!(line, "[{}] ", event.metadata().level())?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

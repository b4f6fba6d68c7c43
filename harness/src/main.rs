//! The `kubesync` command.

use std::{io, process::ExitCode, time::Duration};

use clap::Parser;

fn main() -> io::Result<ExitCode> {
    let (cli, runtime) = (kubesync::cli::Cli::parse(), tokio::runtime::Runtime::new()?);
    let exit = runtime.block_on(cli.run());
    // After a signal, a thread may still be waiting for another run's lock.
    runtime.shutdown_timeout(Duration::from_secs(1));
    Ok(exit)
}

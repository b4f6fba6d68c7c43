//! The `kubesync` command.

use std::process::ExitCode;

use clap::Parser;

#[tokio::main]
async fn main() -> ExitCode {
    kubesync::cli::Cli::parse().run().await
}

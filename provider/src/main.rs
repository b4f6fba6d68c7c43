//! The provider's program. Terraform and OpenTofu start it themselves.

use std::process::ExitCode;

use terraform_provider_kubesync::Kubesync;

#[tokio::main]
async fn main() -> ExitCode {
    if std::env::args().nth(1).is_some_and(|argument| argument == "--version") {
        println!("{} {}", env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        return ExitCode::SUCCESS;
    }
    kubesync_objects::install_crypto();
    match kubesync_plugin::serve::<Kubesync>("kubesync").await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

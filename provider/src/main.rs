//! The provider's program. Terraform and OpenTofu start it themselves.

use std::process::ExitCode;

use kubesync_infra::plugin_folder;
use terraform_provider_kubesync::Kubesync;

#[tokio::main]
async fn main() -> ExitCode {
    let option = std::env::args_os().nth(1).unwrap_or_default();
    if option == "--version" {
        println!("{} {}", env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        return ExitCode::SUCCESS;
    }
    kubesync_objects::install_crypto();
    // The folder may be read-only, and only a copy of it needs the link.
    plugin_folder::link_programs().ok();
    let served = if option == "--debug" {
        kubesync_plugin::serve_for_debugging::<Kubesync>("kubesync", plugin_folder::SOURCE).await
    } else {
        kubesync_plugin::serve::<Kubesync>("kubesync").await
    };
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

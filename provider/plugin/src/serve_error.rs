//! What can keep a provider from being served.

/// Why the provider could not be served.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// A person started the program.
    #[error(
        "this is a plugin for Terraform and OpenTofu, which start it themselves; --debug starts it for TF_REATTACH_PROVIDERS"
    )]
    NotAPlugin,
    /// Terraform's certificate is unreadable.
    #[error("cannot read PLUGIN_CLIENT_CERT: {0}")]
    ClientCertificate(#[from] rustls::pki_types::pem::Error),
    /// Our certificate could not be made.
    #[error("cannot make a certificate: {0}")]
    ServerCertificate(#[from] rcgen::Error),
    /// TLS could not be set up.
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    /// The socket could not be made or announced.
    #[error("cannot listen for Terraform: {0}")]
    Listen(#[from] std::io::Error),
    /// The server failed.
    #[error("cannot serve Terraform: {0}")]
    Serve(#[from] tonic::transport::Error),
}

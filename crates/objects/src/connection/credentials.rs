//! A user's credentials, and those that settings hold.

use std::{path::PathBuf, time::SystemTime};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use http::HeaderValue;
use kube::config::{AuthInfo, AuthProviderConfig, Cluster};
use secrecy::{ExposeSecret as _, SecretString};

use super::{
    ConnectError,
    address::{Login, authorization},
    tls::{Identity, Trust},
};

/// What a request is sent with.
#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<SystemTime>,
}

impl Credentials {
    /// Reads those that the user's settings hold or name.
    pub fn read(user: &AuthInfo) -> Result<Self, ConnectError> {
        let key = || load("the client's key", exposed(user.client_key_data.as_ref()), user.client_key.as_deref());
        let certificate = load(
            "the client's certificate",
            user.client_certificate_data.as_deref(),
            user.client_certificate.as_deref(),
        );
        let identity = certificate?.map(|certificate| match key()? {
            Some(key) => Ok(Identity { certificate, key }),
            None => Err(ConnectError::invalid("the client's certificate", "comes without a key")),
        });
        Ok(Self { authorization: header(user)?, identity: identity.transpose()?, expires: None })
    }
}

fn header(user: &AuthInfo) -> Result<Option<HeaderValue>, ConnectError> {
    let password = exposed(user.password.as_ref());
    let basic =
        |name: &String| Login { name: name.clone(), password: password.unwrap_or_default().to_owned() }.header();
    match (&user.auth_provider, &user.username) {
        (Some(provider), _) if is_left_to_kube(provider)? => Ok(None),
        (Some(provider), _) => provider.config.get("id-token").map(|token| authorization("Bearer", token)).transpose(),
        (None, Some(name)) if password.is_some() => basic(name).map(Some),
        (None, name) => {
            token(user)?.map(|token| authorization("Bearer", &token)).or(name.as_ref().map(basic)).transpose()
        }
    }
}

/// The file's token wins over the one beside it, which stands in while the file cannot be used.
fn token(user: &AuthInfo) -> Result<Option<String>, ConnectError> {
    let inline = exposed(user.token.as_ref()).map(str::to_owned);
    let Some(path) = &user.token_file else { return Ok(inline) };
    match (std::fs::read_to_string(path), inline) {
        (Ok(token), _) if !token.trim().is_empty() => Ok(Some(token)),
        (_, Some(inline)) => Ok(Some(inline)),
        (Ok(_), None) => Err(ConnectError::invalid(format!("the token file {path}"), "is empty")),
        (Err(error), None) => Err(ConnectError::Unreadable { what: "the token", path: path.into(), error }),
    }
}

/// Whether kube's layer for this auth-provider sets the header. It panics on a `gcp` token that never expires and
/// ends in a line break, so it gets none that never expires.
pub(super) fn is_left_to_kube(provider: &AuthProviderConfig) -> Result<bool, ConnectError> {
    let has = |key| provider.config.contains_key(key);
    match provider.name.as_str() {
        "gcp" if has("id-token") => Ok(false),
        "gcp" if has("cmd-path") && !(has("token-key") && has("expiry-key")) => Err(ConnectError::invalid(
            "the auth-provider gcp",
            "needs token-key and expiry-key; or use gke-gcloud-auth-plugin, as kubectl must",
        )),
        _ => Ok(true),
    }
}

/// Reads whom the cluster's settings trust.
pub(super) fn trust(cluster: &Cluster) -> Result<Trust, ConnectError> {
    if cluster.insecure_skip_tls_verify == Some(true) {
        return Ok(Trust::Anyone);
    }
    let (data, file) = (cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref());
    Ok(load("the certificate authority", data, file)?
        .filter(|pem| !pem.is_empty())
        .map_or(Trust::System, Trust::Authorities))
}

/// The content of a setting that comes as base64 or as a file. The base64 may be broken into lines.
fn load(what: &'static str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, ConnectError> {
    if let Some(data) = data {
        let decoded = STANDARD.decode(data.split_whitespace().collect::<String>());
        return decoded.map(Some).map_err(|_| ConnectError::invalid(format!("the data of {what}"), "is not base64"));
    }
    let read = |path| std::fs::read(&path).map_err(|error| ConnectError::Unreadable { what, path, error });
    file.map(PathBuf::from).map(read).transpose()
}

fn exposed(secret: Option<&SecretString>) -> Option<&str> {
    secret.map(SecretString::expose_secret)
}

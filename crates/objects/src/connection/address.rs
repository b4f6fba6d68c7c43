//! The URLs of servers and proxies. Errors never quote one, since it may hold a password.

use std::net::IpAddr;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use url::Url;

use super::ConnectError;

/// A user name and a password.
#[derive(Clone)]
pub(super) struct Login {
    pub name: String,
    pub password: String,
}

impl Login {
    /// Takes the login out of a URL, if it has one.
    pub fn take(url: &mut Url) -> Option<Self> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = Self { name: decode(url.username()), password: decode(url.password().unwrap_or_default()) };
        url.set_password(None).and(url.set_username("")).ok()?;
        Some(login).filter(|login| !login.name.is_empty() || !login.password.is_empty())
    }

    /// The value of a header for basic authentication.
    pub fn header(&self) -> Result<HeaderValue, ConnectError> {
        authorization("Basic", &STANDARD.encode(format!("{}:{}", self.name, self.password)))
    }
}

/// The value of a header that holds a credential.
pub(super) fn authorization(scheme: &str, credential: &str) -> Result<HeaderValue, ConnectError> {
    let mut value = HeaderValue::try_from(format!("{scheme} {}", credential.trim()))
        .map_err(|_| ConnectError::invalid("the token", "has a line break or another control character in it"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// Parses a URL, which gets `scheme` if it has none.
pub(super) fn parse(text: &str, scheme: &str) -> Result<Url, url::ParseError> {
    let text = text.trim();
    if text.contains("://") { text.parse() } else { format!("{scheme}://{text}").parse() }
}

/// The URL that requests' paths are added to, and the login that it had. Without a scheme, `secure` chooses one.
pub(super) fn server(text: &str, secure: bool) -> Result<(Url, Option<Login>), ConnectError> {
    let invalid = |problem: String| ConnectError::invalid("the server's address", problem);
    let mut url = parse(text, if secure { "https" } else { "http" })
        .map_err(|error| invalid(format!("is not a URL: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid(format!("has the scheme {}; use https or http", url.scheme())));
    }
    let login = Login::take(&mut url);
    let segments: Vec<_> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
    url.set_path(&segments.join("/"));
    url.set_query(None);
    url.set_fragment(None);
    Ok((url, login))
}

/// The host as a resolver or a certificate has it, which for IPv6 is without brackets.
pub(super) fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// The host, if it is an address.
pub(super) fn ip(url: &Url) -> Option<IpAddr> {
    host(url).parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Whether the URL leads to this machine, where no proxy of the environment applies.
pub fn is_loopback(url: &Url) -> bool {
    host(url) == "localhost" || ip(url).is_some_and(|ip| ip.is_loopback())
}

/// The port, or the usual one of the scheme. The only scheme of ours that `url` does not know is SOCKS.
pub(super) fn port(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or(1080)
}

/// The host and the port, as for `CONNECT`.
pub(super) fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), port(url))
}

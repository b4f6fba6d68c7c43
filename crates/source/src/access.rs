//! What it takes to reach a private server.

use std::{
    fs::File,
    io::{self, Write as _},
    os::unix::fs::OpenOptionsExt as _,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine as _};

/// Credentials and trust. The default suits a public server. It has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Access {
    /// For HTTP and for registries.
    pub login: Option<Login>,
    /// The authority that signed the server's certificate, in PEM.
    pub authority: Option<Vec<u8>>,
    /// For git over SSH.
    pub ssh: Option<SshKey>,
    /// For git over HTTP: a cookie file in Netscape's format.
    pub cookies: Option<Vec<u8>>,
    /// Accepts any certificate.
    pub trusts_anyone: bool,
    /// The proxy for HTTPS.
    pub proxy: Option<String>,
    /// For charts: goes by this process's `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
    pub follows_proxy_variables: bool,
}

/// A user name, and a password or a token.
#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub(crate) username: String,
    pub(crate) password: String,
}

/// A private key, and the hosts that it may be shown to.
#[derive(Clone, PartialEq, Eq)]
pub struct SshKey {
    /// In a format that `ssh` reads, with no passphrase.
    pub private: Vec<u8>,
    /// Without it, any host key is accepted.
    pub known_hosts: Option<Vec<u8>>,
}

impl Login {
    /// Drops the line break that a value from a file ends in.
    pub fn new(username: impl AsRef<[u8]>, password: impl AsRef<[u8]>) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes.trim_ascii()).into_owned();
        Self { username: text(username.as_ref()), password: text(password.as_ref()) }
    }

    /// As HTTP's basic authentication spells it.
    pub fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.username, self.password))
    }
}

/// Writes a file that only this user can read, and gives its path.
pub(crate) fn write_private(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> io::Result<PathBuf> {
    let path = folder.join(name);
    File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?.write_all(content.as_ref())?;
    Ok(path)
}

/// The text without the password of a URL, which programs repeat in their errors.
pub(crate) fn without_password(text: &str, address: &str) -> String {
    match url::Url::parse(address).ok().as_ref().and_then(url::Url::password) {
        Some(password) => text.replace(&format!(":{password}@"), ":***@"),
        None => text.to_owned(),
    }
}

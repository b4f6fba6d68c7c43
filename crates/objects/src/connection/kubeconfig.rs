//! Reads and merges kubeconfigs.
//!
//! kube's reader refuses files that kubectl takes, such as those with a repeated key or a context without a cluster,
//! and takes an empty string for a value. So only the innermost types are kube's.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use kube::config::{AuthInfo, Cluster, KubeconfigError};
use secrecy::{ExposeSecret as _, SecretString};
use serde::Deserialize;
use serde_saphyr::{DuplicateKeyPolicy, from_str_multiple_with_options};

use super::{ConnectError, Connection};
use crate::did_you_mean;

/// Any number of kubeconfigs. The first to give a name, or a current context, wins.
#[derive(Default)]
pub(super) struct Kubeconfig {
    pub current_context: Option<String>,
    pub contexts: Parts<Context>,
    pub clusters: Parts<Cluster>,
    pub users: Parts<AuthInfo>,
    /// The first file that was skipped because it does not exist.
    pub absent: Option<ConnectError>,
}

#[derive(Default, Deserialize)]
pub(super) struct Context {
    pub cluster: Option<String>,
    pub user: Option<String>,
}

/// The parts of one sort, by name. A name has several if one file repeats it.
#[derive(Default)]
pub(super) struct Parts<T>(BTreeMap<String, Vec<T>>);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Document {
    current_context: Option<String>,
    contexts: Option<Vec<Named>>,
    clusters: Option<Vec<Named>>,
    users: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
    context: Option<Context>,
    cluster: Option<Cluster>,
    user: Option<AuthInfo>,
}

impl Kubeconfig {
    /// Reads the connection's text or files.
    ///
    /// As in `KUBECONFIG`, some of several files may be missing, but only once the context is settled. A file that the
    /// apply has yet to write would otherwise have the plan go to the current context of the next one.
    pub fn of(connection: &Connection) -> Result<Self, ConnectError> {
        let mut merged = Self::default();
        if let Some(text) = &connection.kubeconfig {
            return merged.add(text, "the text", Path::new("")).map(|()| merged);
        }
        let mut found = false;
        for path in connection.config_paths.iter().filter(|path| !path.as_os_str().is_empty()).map(|it| expand(it)) {
            match read(&path).and_then(|text| Ok((text, std::path::absolute(&path)?))) {
                Ok((text, absolute)) => {
                    merged.add(&text, &path.display().to_string(), absolute.parent().unwrap_or(&absolute))?;
                    found = true;
                }
                Err(error) => match ConnectError::from(KubeconfigError::ReadConfig(error, path)) {
                    error
                        if error.is_missing_file()
                            && (connection.context.is_some() || merged.current_context.is_some()) =>
                    {
                        merged.absent.get_or_insert(error);
                    }
                    error => return Err(error),
                },
            }
        }
        merged.absent.take_if(|_| !found).map_or(Ok(merged), Err)
    }

    /// Merges a text in. Its relative paths start in `folder`.
    fn add(&mut self, text: &str, name: &str, folder: &Path) -> Result<(), ConnectError> {
        let documents = parse(text).map_err(|error| ConnectError::Malformed {
            name: name.to_owned(),
            line: error.location().map(|location| location.line()),
        })?;
        for document in documents {
            self.current_context = self.current_context.take().or(document.current_context.filter(|it| !it.is_empty()));
            self.contexts.add(document.contexts, |named| named.context);
            self.clusters.add(document.clusters, |named| named.cluster.map(|cluster| tidy_cluster(cluster, folder)));
            self.users.add(document.users, |named| named.user.map(|user| tidy_user(user, folder)));
        }
        Ok(())
    }
}

impl<T: Default> Parts<T> {
    fn add(&mut self, listed: Option<Vec<Named>>, part: impl Fn(Named) -> Option<T>) {
        let mut added = BTreeMap::<_, Vec<_>>::new();
        for mut named in listed.into_iter().flatten() {
            added.entry(named.name.take().unwrap_or_default()).or_default().push(part(named).unwrap_or_default());
        }
        added.append(&mut self.0);
        self.0 = added;
    }

    /// The part of that name, or an empty one if none is asked for.
    pub fn pick(mut self, part: &'static str, name: Option<String>) -> Result<T, ConnectError> {
        let name = name.unwrap_or_default();
        match self.0.remove(&name).map(<[T; 1]>::try_from) {
            Some(Ok([only])) => Ok(only),
            Some(Err(_)) => Err(ConnectError::Duplicate { part, name }),
            None if name.is_empty() => Ok(T::default()),
            None => {
                let hint = did_you_mean(&name, self.0.keys().map(String::as_str));
                Err(ConnectError::Missing { part, name, hint })
            }
        }
    }
}

/// The last of a repeated key wins. Serde's structs refuse one, so such a text takes a detour through JSON values.
fn parse(text: &str) -> Result<Vec<Document>, serde_saphyr::Error> {
    let options = || serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins, with_snippet: false };
    from_str_multiple_with_options(text, options()).or_else(|error| {
        let values: Vec<serde_json::Value> = from_str_multiple_with_options(text, options())?;
        serde_json::from_value(values.into()).or(Err(error))
    })
}

fn expand(path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    in_home.unwrap_or_else(|| path.to_owned())
}

/// Reads UTF-8, or the UTF-16 that PowerShell's redirections write.
fn read(path: &Path) -> io::Result<String> {
    let bytes = std::fs::read(path)?;
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).map_err(io::Error::other)
    };
    match bytes.as_slice() {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(io::Error::other),
    }
}

fn tidy_cluster(mut cluster: Cluster, folder: &Path) -> Cluster {
    unset_empty([
        &mut cluster.server,
        &mut cluster.certificate_authority_data,
        &mut cluster.proxy_url,
        &mut cluster.tls_server_name,
    ]);
    resolve(folder, [&mut cluster.certificate_authority]);
    cluster
}

fn tidy_user(mut user: AuthInfo, folder: &Path) -> AuthInfo {
    unset_empty([
        &mut user.username,
        &mut user.client_certificate_data,
        &mut user.impersonate,
        &mut user.impersonate_uid,
    ]);
    for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
        secret.take_if(|secret: &mut SecretString| secret.expose_secret().is_empty());
    }
    resolve(folder, [&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
    // A bare name is looked for on PATH.
    let command = user.exec.as_mut().map(|exec| &mut exec.command);
    resolve(folder, command.filter(|command| command.as_ref().is_some_and(|it| it.is_empty() || it.contains('/'))));
    user
}

fn unset_empty<'a>(fields: impl IntoIterator<Item = &'a mut Option<String>>) {
    for field in fields {
        field.take_if(|text| text.is_empty());
    }
}

fn resolve<'a>(folder: &Path, paths: impl IntoIterator<Item = &'a mut Option<String>>) {
    for path in paths {
        *path = path.take().filter(|path| !path.is_empty()).map(|path| folder.join(path).display().to_string());
    }
}

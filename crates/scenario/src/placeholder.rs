//! `${repo.NAME.url}` and its kin. Other text in `${…}` is left alone, since manifests hold scripts.

use std::str::FromStr;

use kubesync_infra::registry::Door;
use kubesync_objects::did_you_mean;
use serde_json::Value;

use crate::values::RepoName;

const REPO_FIELDS: [(&str, RepoField); 7] = [
    ("commit", RepoField::Commit),
    ("url", RepoField::Url),
    ("http_url", RepoField::HttpUrl),
    ("https_url", RepoField::HttpsUrl),
    ("private_url", RepoField::PrivateUrl),
    ("ssh_url", RepoField::SshUrl),
    ("proxied_url", RepoField::ProxiedUrl),
];
const GIT_FIELDS: [(&str, GitField); 7] = [
    ("ca", GitField::Authority),
    ("username", GitField::Username),
    ("token", GitField::Token),
    ("cookie_file", GitField::CookieFile),
    ("ssh_key", GitField::SshKey),
    ("known_hosts", GitField::KnownHosts),
    ("proxy", GitField::Proxy),
];
const REGISTRY_FIELDS: [(&str, RegistryField); 6] = [
    ("host", RegistryField::Host(Door::Plain)),
    ("https_host", RegistryField::Host(Door::Secure)),
    ("private_host", RegistryField::Host(Door::Private)),
    ("ca", RegistryField::Authority),
    ("username", RegistryField::Username),
    ("password", RegistryField::Password),
];

/// What a placeholder stands for.
#[derive(Debug)]
pub enum Placeholder {
    /// Something about one repository.
    Repo(RepoName, RepoField),
    /// Something about the git server.
    Git(GitField),
    /// Something about the registry.
    Registry(RegistryField),
    /// A variable.
    Var(String),
}

/// The last part of `${repo.NAME.…}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepoField {
    /// The head of its default branch.
    Commit,
    /// The simplest address that the engine can reach.
    Url,
    /// Its address over HTTP.
    HttpUrl,
    /// Its address over HTTPS, with a private authority.
    HttpsUrl,
    /// Its address over HTTP, behind a login.
    PrivateUrl,
    /// Its address over SSH.
    SshUrl,
    /// An address over HTTPS that only [`GitField::Proxy`] can reach.
    ProxiedUrl,
}

/// The last part of `${git.…}`.
#[derive(Clone, Copy, Debug)]
pub enum GitField {
    /// The authority of [`RepoField::HttpsUrl`], in PEM.
    Authority,
    /// The user name for [`RepoField::PrivateUrl`].
    Username,
    /// The token for it.
    Token,
    /// A cookie file that logs in there too.
    CookieFile,
    /// The private key for [`RepoField::SshUrl`].
    SshKey,
    /// That server's line for a `known_hosts` file.
    KnownHosts,
    /// The URL of the proxy for [`RepoField::ProxiedUrl`].
    Proxy,
}

/// The last part of `${registry.…}`.
#[derive(Clone, Copy, Debug)]
pub enum RegistryField {
    /// An address with its port.
    Host(Door),
    /// The authority of its HTTPS, in PEM.
    Authority,
    /// The user name for [`Door::Private`].
    Username,
    /// The password for it.
    Password,
}

impl FromStr for Placeholder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        fn field<T: Copy>(text: &str, name: &str, fields: &[(&str, T)]) -> Result<T, String> {
            let names = || fields.iter().map(|(name, _)| *name);
            fields.iter().find(|(known, _)| *known == name).map(|(_, field)| *field).ok_or_else(|| {
                let known = names().collect::<Vec<_>>().join(", ");
                format!("${{{text}}} must end in one of {known}{}", did_you_mean(name, names()))
            })
        }
        match text.split('.').collect::<Vec<_>>()[..] {
            ["vars", name] => check_var_name(name).map(|()| Self::Var(name.to_owned())),
            ["git", name] => field(text, name, &GIT_FIELDS).map(Self::Git),
            ["registry", name] => field(text, name, &REGISTRY_FIELDS).map(Self::Registry),
            ["repo", repo, name] => {
                let repo = RepoName::try_from(repo.to_owned()).map_err(|error| error.to_string())?;
                Ok(Self::Repo(repo, field(text, name, &REPO_FIELDS)?))
            }
            _ => Err(format!(
                "${{{text}}} is none of ${{repo.NAME.FIELD}}, ${{git.FIELD}}, ${{registry.FIELD}} and ${{vars.NAME}}"
            )),
        }
    }
}

/// Variables by name.
pub type Vars = serde_json::Map<String, Value>;

/// Gives a placeholder's value, or none to leave it as it is written.
pub type Lookup<'a> = dyn FnMut(&Placeholder) -> Result<Option<Value>, String> + 'a;

/// A variable's name must do in CEL too.
pub fn check_var_name(name: &str) -> Result<(), String> {
    let is_valid = !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_valid.then_some(()).ok_or_else(|| format!("`{name}` is not a variable's name: use letters, digits and `_`"))
}

/// Whether a variable's name says that no report may show its value.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "");
    ["password", "passphrase", "secret", "token", "apikey", "privatekey"].iter().any(|word| name.ends_with(word))
}

/// A value as it stands inside text.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Replaces each placeholder in the text. `write` gets the text so far, and appends a value to it.
pub fn fill_with(
    text: &str,
    lookup: &mut Lookup<'_>,
    mut write: impl FnMut(&mut String, Value),
) -> Result<String, String> {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_ours = |(inner, _): &(&str, &str)| {
            // Manifests have texts such as `${registry.url}` of their own, so only ours and slips in them count.
            let names = || REGISTRY_FIELDS.iter().map(|(name, _)| *name);
            let is_field = |name| names().any(|known| known == name) || !did_you_mean(name, names()).is_empty();
            ["repo.", "git.", "vars."].iter().any(|it| inner.starts_with(it))
                || inner.strip_prefix("registry.").is_some_and(is_field)
        };
        match part.split_once('}').filter(is_ours) {
            Some((inner, _)) if inner.starts_with("vars.") && filled.ends_with('$') => filled.extend(["{", part]),
            Some((inner, rest)) => match lookup(&inner.parse()?)? {
                Some(value) => {
                    write(&mut filled, value);
                    filled.push_str(rest);
                }
                None => filled.extend(["${", part]),
            },
            None => filled.extend(["${", part]),
        }
    }
    Ok(filled)
}

/// Replaces each placeholder in the text. Text that is nothing but one placeholder takes that value's type.
pub fn fill(text: &str, lookup: &mut Lookup<'_>) -> Result<Value, String> {
    let mut last = None;
    let filled = fill_with(text, lookup, |filled, value| {
        filled.push_str(&as_text(&value));
        last = Some(value);
    })?;
    let is_whole = text.starts_with("${") && text.find('}') == Some(text.len() - 1);
    Ok(last.filter(|_| is_whole).unwrap_or(Value::String(filled)))
}

/// Replaces each placeholder in all the strings of some JSON.
pub fn fill_json(json: &mut Value, lookup: &mut Lookup<'_>) -> Result<(), String> {
    match json {
        Value::String(text) => fill(text, lookup).map(|filled| *json = filled),
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_json(item, lookup)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| fill_json(field, lookup)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::only_ours("${HOME} ${repo.a.url}/${git.ca} ${", json!("${git.ca}"), json!("${HOME} ${git.ca}/${git.ca} ${"))]
    #[case::a_manifests_own("${registry.url}", json!(3), json!("${registry.url}"))]
    #[case::whole("${vars.n}", json!(3), json!(3))]
    #[case::part("${vars.n}${vars.n}", json!(3), json!("33"))]
    #[case::escaped("$${vars.n}", json!(3), json!("${vars.n}"))]
    fn placeholders_are_replaced_once(#[case] text: &str, #[case] value: Value, #[case] filled: Value) {
        assert_eq!(fill(text, &mut |_| Ok(Some(value.clone()))), Ok(filled));
    }
}

//! `${repo.NAME.url}` and its kin. Other text in `${…}` is left alone, since manifests hold scripts.

use std::str::FromStr;

use kubesync_objects::did_you_mean;
use serde_json::Value;

use super::RepoName;

const REPO_FIELDS: [(&str, RepoField); 5] = [
    ("commit", RepoField::Commit),
    ("url", RepoField::Url),
    ("http_url", RepoField::HttpUrl),
    ("https_url", RepoField::HttpsUrl),
    ("private_url", RepoField::PrivateUrl),
];
const GIT_FIELDS: [(&str, GitField); 3] =
    [("ca", GitField::Authority), ("username", GitField::Username), ("token", GitField::Token)];

/// What a placeholder stands for.
#[derive(Debug)]
pub enum Placeholder {
    /// Something about one repository.
    Repo(RepoName, RepoField),
    /// Something about the git server.
    Git(GitField),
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
            ["git", name] => field(text, name, &GIT_FIELDS).map(Self::Git),
            ["repo", repo, name] => {
                let repo = RepoName::try_from(repo.to_owned()).map_err(|error| error.to_string())?;
                Ok(Self::Repo(repo, field(text, name, &REPO_FIELDS)?))
            }
            _ => Err(format!("${{{text}}} is neither ${{repo.NAME.FIELD}} nor ${{git.FIELD}}")),
        }
    }
}

/// Replaces each placeholder in the text.
pub fn fill(text: &str, value: &mut impl FnMut(Placeholder) -> Result<String, String>) -> Result<String, String> {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').filter(|(inner, _)| inner.starts_with("repo.") || inner.starts_with("git.")) {
            Some((inner, rest)) => filled.extend([&value(inner.parse()?)?, rest]),
            None => filled.extend(["${", part]),
        }
    }
    Ok(filled)
}

/// Replaces each placeholder in all the strings of some JSON.
pub fn fill_json(
    json: &mut Value,
    value: &mut impl FnMut(Placeholder) -> Result<String, String>,
) -> Result<(), String> {
    match json {
        Value::String(text) => fill(text, value).map(|filled| *text = filled),
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_json(item, value)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| fill_json(field, value)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_placeholders_are_replaced() {
        let filled = fill("${HOME} ${repo.a.url}/${git.ca} ${", &mut |_| Ok("${git.ca}".to_owned()));
        assert_eq!(filled.unwrap(), "${HOME} ${git.ca}/${git.ca} ${");
    }
}

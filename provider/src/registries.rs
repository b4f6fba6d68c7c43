//! The logins for chart repositories and registries. They are the provider's, so that no state holds them.

use kubesync_plugin::{Attr, Block, Codec as _};
use kubesync_source::{Access, Login};

#[derive(Block, Clone)]
pub struct Registry {
    /// The repository, such as `oci://registry.example.com` or `https://charts.example.com/stable`. It covers the
    /// repositories beneath it too.
    #[tf(required)]
    url: Attr<String>,
    /// The user name.
    username: Attr<String>,
    /// The password or the token.
    #[tf(sensitive)]
    password: Attr<String>,
    /// The authority that signed the server's certificate, in PEM.
    ca_certificate: Attr<String>,
}

/// What the closest block gives for this repository. None while that is not known.
pub fn access(registries: &[Registry], repository: &str) -> Option<Access> {
    let covers = |url: &str| {
        let rest = repository.strip_prefix(url.trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let candidates = registries.iter().filter(|registry| registry.url.text().is_none_or(covers));
    let closest = candidates.max_by_key(|registry| registry.url.text().map_or(usize::MAX, str::len));
    let usual = Access { follows_proxy_variables: true, ..Access::default() };
    let Some(registry) = closest else { return Some(usual) };
    registry.clone().encode().is_known().then(|| Access {
        login: registry.password.text().map(|it| Login::new(registry.username.text().unwrap_or_default(), it)),
        authority: registry.ca_certificate.text().map(Into::into),
        ..usual
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_repository() {
        let (username, ca_certificate) = Default::default();
        let registries = [Registry { url: "oci://a.example/".into(), password: "x".into(), username, ca_certificate }];
        let has_login = |repository| access(&registries, repository).unwrap().login.is_some();
        let repositories = ["oci://a.example", "oci://a.example/charts", "oci://a.example.org", "https://a.example"];
        assert_eq!(repositories.map(has_login), [true, true, false, false]);
    }
}

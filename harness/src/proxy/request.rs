//! What a request to the API server does, read from its method and its address.

use std::fmt;

use http::{Method, Uri};
use schemars::JsonSchema;
use serde::Deserialize;

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    /// Gets or lists.
    Read,
    /// Watches.
    Watch,
    /// Creates, updates or patches.
    Write,
    /// Deletes.
    Delete,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A request for objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call {
    /// What it does.
    pub verb: Verb,
    /// The plural, and after a slash any subresource.
    pub resource: String,
    /// The object's name, if the address has one.
    pub name: Option<String>,
}

impl Call {
    /// There is none for discovery and the like.
    pub fn of(method: &Method, uri: &Uri) -> Option<Self> {
        let segments: Vec<_> = uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = &segments[..] else { return None };
        let rest = match rest {
            ["namespaces", _, "status" | "finalize"] => rest,
            ["namespaces", _, inside @ ..] if !inside.is_empty() => inside,
            _ => rest,
        };
        let (resource, name) = match *rest {
            [] => return None,
            [plural] => (plural.to_owned(), None),
            [plural, name] => (plural.to_owned(), Some(name)),
            [plural, name, subresource, ..] => (format!("{plural}/{subresource}"), Some(name)),
        };
        let is_watch = uri.query().unwrap_or_default().split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"));
        let verb = match *method {
            Method::GET if is_watch => Verb::Watch,
            Method::GET | Method::HEAD => Verb::Read,
            Method::DELETE => Verb::Delete,
            _ => Verb::Write,
        };
        let name = name.map(|name| percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned());
        Some(Self { verb, resource, name })
    }

    /// Whether `other` is such a request. Without a name, this one stands for any.
    pub fn covers(&self, other: &Self) -> bool {
        self.verb == other.verb && self.resource == other.resource && (self.name.is_none() || self.name == other.name)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("PATCH", "/api/v1/namespaces/a/configmaps/b?force=true", Some("write configmaps b"))]
    #[case("DELETE", "/api/v1/namespaces/a", Some("delete namespaces a"))]
    #[case("PUT", "/api/v1/namespaces/a/finalize", Some("write namespaces/finalize a"))]
    #[case("GET", "/apis/acme.com/v1/anvils?&watch=true", Some("watch anvils"))]
    #[case("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab", Some("read clusterroles a:b"))]
    #[case("PATCH", "/apis/kpt.dev/v1/namespaces/a/resourcegroups/b/status", Some("write resourcegroups/status b"))]
    #[case("GET", "/apis/acme.com/v1", None)]
    #[case("GET", "/version", None)]
    fn a_request_is_told_by_its_method_and_address(
        #[case] method: Method,
        #[case] uri: Uri,
        #[case] call: Option<&str>,
    ) {
        assert_eq!(Call::of(&method, &uri).map(|call| call.to_string()).as_deref(), call);
    }
}

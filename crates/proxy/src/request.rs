//! What a request to the API server does, read from its method and its address.

use std::fmt;

use http::{Method, Uri};

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// The API group, which is empty for the core group.
    pub group: Option<String>,
    /// The namespace, if the address has one.
    pub namespace: Option<String>,
}

impl Call {
    /// There is none for discovery and the like.
    pub fn of(method: &Method, uri: &Uri) -> Option<Self> {
        let segments: Vec<_> = uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let (group, rest) = match &segments[..] {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => (None, rest),
            ["namespaces", namespace, inside @ ..] if !inside.is_empty() => (Some((*namespace).to_owned()), inside),
            _ => (None, rest),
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
        Some(Self { verb, resource, name, group: Some(group.to_owned()), namespace })
    }

    /// Whether `other` is such a request. Where this one has no name, group or namespace, it stands for any.
    pub fn covers(&self, other: &Self) -> bool {
        let parts = [(&self.name, &other.name), (&self.group, &other.group), (&self.namespace, &other.namespace)];
        (self.verb, &self.resource) == (other.verb, &other.resource)
            && parts.into_iter().all(|(wanted, found)| wanted.is_none() || wanted == found)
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

    #[test]
    fn a_group_and_a_namespace_narrow_a_rule() {
        let call = Call::of(&Method::PUT, &Uri::from_static("/apis/acme.com/v1/namespaces/a/anvils/b")).unwrap();
        let covers = |group: Option<&str>, namespace: Option<&str>| {
            Call { group: group.map(Into::into), namespace: namespace.map(Into::into), ..call.clone() }.covers(&call)
        };
        assert!(covers(None, None) && covers(Some("acme.com"), Some("a")));
        assert!(!covers(Some(""), None) && !covers(None, Some("b")));
    }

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

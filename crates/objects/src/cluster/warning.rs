//! The server's `Warning` headers, such as for a deprecated API or a breach of Pod Security.

use std::sync::Arc;

use http::{HeaderMap, header::WARNING};

use super::{Cluster, request::Request};

/// What the server said beside its answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// What we tried, such as `apply Deployment default/web`.
    pub action: String,
    /// The server's words, without a Secret's values.
    pub text: String,
}

pub(super) type Sink = Option<Arc<dyn Fn(Warning) + Send + Sync>>;

impl Cluster {
    /// A handle that passes on the server's warnings.
    pub fn on_warning(&self, sink: impl Fn(Warning) + Send + Sync + 'static) -> Self {
        Self { warnings: Some(Arc::new(sink)), ..self.clone() }
    }

    /// A handle for requests about what the user did not declare, whose warnings would only confuse.
    pub fn muted(&self) -> Self {
        Self { warnings: None, ..self.clone() }
    }

    /// Passes on what an answer shows, as if the server had warned of it.
    pub(crate) fn warn(&self, action: String, text: String) {
        if let Some(sink) = &self.warnings {
            sink(Warning { action, text });
        }
    }

    pub(super) fn pass_on_warnings(&self, request: &Request<'_>, headers: &HeaderMap) {
        for text in headers.get_all(WARNING).iter().filter_map(|header| text(header.as_bytes())) {
            let text = request.about.map(|object| object.scrub(&text)).unwrap_or(text);
            self.warn(request.action.clone(), text);
        }
    }
}

/// The header is `299 AGENT "TEXT"`, quoted as in JSON. Other codes are about HTTP caches.
fn text(header: &[u8]) -> Option<String> {
    let quoted = header.strip_prefix(b"299 ")?.splitn(2, |byte| *byte == b' ').nth(1)?;
    serde_json::Deserializer::from_slice(quoted).into_iter().next()?.ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(r#"299 - "would violate \"restricted\": é""#, Some(r#"would violate "restricted": é"#))]
    #[case(r#"299 gateway "old" "Sat, 26 Dec 2026 08:00:00 GMT""#, Some("old"))]
    #[case(r#"110 - "Response is Stale""#, None)]
    #[case("299 - unquoted", None)]
    fn only_the_text_of_a_299_is_a_warning(#[case] header: &str, #[case] text: Option<&str>) {
        assert_eq!(super::text(header.as_bytes()).as_deref(), text);
    }
}

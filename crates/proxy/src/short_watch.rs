//! Has the server end the real reconciler's watches on its objects after three seconds, as a server may at any time.
//!
//! The reconciler stops such a watch only at its next event, and holds up the sync for minutes until then.

use http::{header, request::Parts};

/// Leaves any other request as it is.
pub fn rewrite(request: &mut Parts) {
    let agent = request.headers.get(header::USER_AGENT).map(http::HeaderValue::as_bytes).unwrap_or_default();
    let query = request.uri.query().unwrap_or_default();
    if agent.starts_with(b"reconciler/") && query.contains("watch=true") && query.contains("labelSelector=applyset") {
        let others: Vec<_> = query.split('&').filter(|pair| !pair.starts_with("timeoutSeconds=")).collect();
        if let Ok(uri) = format!("{}?{}&timeoutSeconds=3", request.uri.path(), others.join("&")).parse() {
            request.uri = uri;
        }
    }
}

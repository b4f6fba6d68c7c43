//! `kubesync_token`.

use std::time::Duration;

use kubesync_api::duration::GoDuration;
use kubesync_objects::ObjectRef;
use kubesync_plugin::{Attr, Block, DataSource, Diagnostic, Parsed, Result};
use serde_json::json;

use super::Source;
use crate::{Call, Kubesync, explain::Explain, input};

/// Has the cluster issue a short-lived token for a ServiceAccount. It reaches neither the plan nor the state.
#[derive(Block)]
pub struct Token {
    /// The ServiceAccount's name.
    #[tf(required)]
    name: Attr<String>,
    /// Its namespace. By default, `default`.
    namespace: Attr<String>,
    /// Whom the token is for. By default, the API server.
    audiences: Attr<Vec<Attr<String>>>,
    /// How long it lasts: `10m` or more, and by default `1h`. The server may choose otherwise.
    duration: Attr<Parsed<GoDuration>>,
    /// The bearer token that the cluster issued.
    #[tf(computed, sensitive)]
    #[expect(clippy::struct_field_names, reason = "it is the attribute's name")]
    token: Attr<String>,
    /// When it expires, in the form of RFC 3339.
    #[tf(computed)]
    expires_at: Attr<String>,
    #[tf(flatten)]
    source: Source,
}

impl DataSource for Token {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_token";

    async fn read(&mut self, call: &mut Call) -> Result<()> {
        let account =
            ObjectRef::new("v1", "ServiceAccount", self.namespace.text(), self.name.text().unwrap_or_default());
        let seconds = self.duration.get().map(|duration| Duration::from(**duration).as_secs());
        let spec = json!({ "audiences": input::strings(&self.audiences), "expirationSeconds": seconds });
        let issued = self.source.connect(call).await?.request_token(&account, &spec).await.map_err(Explain::explain)?;
        let status = |field: &str| {
            let missing = || Diagnostic::error("Cannot use the cluster", format!("its answer has no {field}"));
            issued["status"][field].as_str().map(Attr::from).ok_or_else(missing)
        };
        (self.token, self.expires_at) = (status("token")?, status("expirationTimestamp")?);
        Ok(())
    }
}

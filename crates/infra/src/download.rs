//! Fetches a URL into memory.

use std::time::Duration;

use indicatif::ProgressBar;
use kubesync_objects::is_loopback;

/// How long a server may be silent.
const PATIENCE: Duration = Duration::from_secs(30);

/// A download failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot download {url}")]
pub struct Error {
    /// Without the user, password and query, which may be credentials.
    url: String,
    source: reqwest::Error,
}

pub(crate) async fn get(url: &str, bar: &ProgressBar) -> Result<Vec<u8>, Error> {
    let body = async {
        let client = reqwest::Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE);
        // A company's proxy cannot reach a mirror on this machine.
        let client = if url.parse().is_ok_and(|url| is_loopback(&url)) { client.no_proxy() } else { client }.build()?;
        let mut response = client.get(url).send().await?.error_for_status()?;
        bar.set_length(response.content_length().unwrap_or_default());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            bar.inc(chunk.len() as u64);
        }
        Ok(body)
    };
    body.await.map_err(|error: reqwest::Error| {
        let public = |url: url::Url| format!("{}{}", url.origin().ascii_serialization(), url.path());
        Error {
            url: url.parse().map_or_else(|_| "from a malformed URL".to_owned(), public),
            source: error.without_url(),
        }
    })
}

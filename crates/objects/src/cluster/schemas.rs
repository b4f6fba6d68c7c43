//! Reads the schemas that the server publishes.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use super::{Cause, Cluster, Error};
use crate::{KindSchema, deadline::Backoff, openapi::Document};

/// Schemas by API version and kind.
pub(super) type Cache = tokio::sync::Mutex<HashMap<String, Arc<KindSchema>>>;

impl Cluster {
    /// Reads a served kind's schema. That of a built-in kind cannot change, and is remembered.
    pub async fn schema(&self, api_version: &str, kind: &str) -> Result<Arc<KindSchema>, Error> {
        // The group of a CRD has a dot.
        if api_version.contains('.') {
            return self.read_schema(api_version, kind).await.map(Arc::new);
        }
        let mut known = self.shared.schemas.lock().await;
        Ok(Arc::clone(match known.entry(format!("{api_version}/{kind}")) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.read_schema(api_version, kind).await?.into()),
        }))
    }

    /// The schema of a new CRD is published a moment after its kind.
    async fn read_schema(&self, api_version: &str, kind: &str) -> Result<KindSchema, Error> {
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let mut backoff = Backoff::default();
        loop {
            let document = self.openapi::<Document>(api_version).await?;
            if let Some(schema) = document.and_then(|document| document.into_schema_of(version, kind)) {
                return Ok(schema);
            }
            let cause = Cause::NotYet("the server does not publish it".to_owned());
            self.pause(&mut backoff, Error::new(format!("read the schema of {kind}"), cause)).await?;
        }
    }
}

//! Lists objects, a page at a time.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::core::params::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cause, Cluster, Error, Kind, collection, request::Request, typed};
use crate::Object;

const PAGE_SIZE: u32 = 500;

/// Which objects of a kind to list or watch. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// Only in this namespace.
    pub namespace: Option<String>,
    /// A label selector.
    pub labels: Option<String>,
    /// A field selector.
    pub fields: Option<String>,
    /// Only the one of this name.
    pub name: Option<String>,
}

impl Selector {
    pub(super) fn field_selector(&self) -> Option<String> {
        let escaped = |name: &String| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let by_name = self.name.as_ref().map(|name| format!("metadata.name={}", escaped(name)));
        by_name.into_iter().chain(self.fields.clone()).reduce(|all, next| format!("{all},{next}"))
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    /// It may be null, but an answer without it is no list. Its items are parsed one by one, so each can be folded.
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<Box<RawValue>>>,
}

impl Cluster {
    /// Lists objects. There are none if their kind is no longer served.
    pub async fn list(&self, kind: &Kind, selector: &Selector) -> Result<Vec<Object>, Error> {
        self.list_as(kind, selector, "application/json").await
    }

    /// Lists objects with nothing but their metadata.
    pub async fn list_metadata(&self, kind: &Kind, selector: &Selector) -> Result<Vec<Object>, Error> {
        let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        self.list_as(kind, selector, accept).await
    }

    async fn list_as(&self, kind: &Kind, selector: &Selector, accept: &'static str) -> Result<Vec<Object>, Error> {
        let action = format!("list {}", kind.plural);
        let (label_selector, field_selector) = (selector.labels.clone(), selector.field_selector());
        let mut params = ListParams { label_selector, field_selector, ..ListParams::default() }.limit(PAGE_SIZE);
        let mut objects = Vec::new();
        loop {
            let read = || async {
                let built = collection(kind, selector.namespace.as_deref()).and_then(|it| it.list(&params));
                self.send(Request::new(action.clone(), built)?.accepting(accept)).await
            };
            let page: Page = match self.unless_absent(kind.into(), read).await {
                Ok(Some(page)) => page,
                Ok(None) => return Ok(Vec::new()),
                // The server has compacted away the snapshot that the earlier pages came from.
                Err(error) if error.code() == Some(410) && params.continue_token.is_some() => {
                    (objects, params.continue_token) = (Vec::new(), None);
                    continue;
                }
                Err(error) => return Err(error),
            };
            for item in page.items.into_iter().flatten() {
                let unreadable = |_| Error::new(&action, Cause::Unusable("an item is nested too deeply".to_owned()));
                objects.extend(
                    typed(serde_json::from_str(item.get()).map_err(unreadable)?, kind).map(|it| self.receive(it)),
                );
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }
}

//! `kubesync_objects`.

use std::collections::BTreeMap;

use kubesync_objects::{Cluster, Object, Selector};
use kubesync_plugin::{Attr, Block, DataSource, Dynamic, Result};

use super::{Source, exposed};
use crate::{Call, Kubesync, explain::Explain};

/// Lists the Kubernetes objects of one kind.
#[derive(Block)]
pub struct LiveObjects {
    #[tf(flatten)]
    query: KindQuery,
    /// A list of the objects by namespace and name, without `managedFields`. A Secret's values read `(hidden)` here.
    #[tf(computed)]
    objects: Attr<Dynamic>,
    /// The values of the Secrets that are text, decoded, by `NAMESPACE/NAME` and key. They are stored in the state.
    #[tf(computed, sensitive)]
    secret_data: Attr<BTreeMap<String, BTreeMap<String, String>>>,
}

#[derive(Block)]
pub struct KindQuery {
    /// The objects' API version, such as `apps/v1`.
    #[tf(required)]
    api_version: Attr<String>,
    /// The objects' kind.
    #[tf(required)]
    kind: Attr<String>,
    #[tf(flatten)]
    pub filter: Filter,
}

#[derive(Block)]
pub struct Filter {
    /// Only those in this namespace. By default, those in all.
    namespace: Attr<String>,
    /// Only those with these labels, as in `app=web,tier!=db`.
    label_selector: Attr<String>,
    /// Only those with these fields, as in `status.phase=Running`.
    field_selector: Attr<String>,
    #[tf(flatten)]
    pub source: Source,
}

impl KindQuery {
    pub async fn list(&self, call: &Call) -> Result<Vec<Object>> {
        let [api_version, kind] = [&self.api_version, &self.kind].map(|it| it.text().unwrap_or_default());
        self.filter.list(api_version, kind, call).await
    }
}

impl Filter {
    /// A kind that is not served is an error, since a misspelling would otherwise look like an empty list.
    pub async fn list(&self, api_version: &str, kind: &str, call: &Call) -> Result<Vec<Object>> {
        let cluster: Cluster = self.source.connect(call).await?;
        let [namespace, labels, fields] =
            [&self.namespace, &self.label_selector, &self.field_selector].map(|it| it.get().cloned());
        let kind = cluster.kind_to_write(api_version, kind).await.map_err(Explain::explain)?;
        let selector = Selector { namespace, labels, fields, name: None };
        let mut objects = cluster.list(&kind, &selector).await.map_err(Explain::explain)?;
        objects.sort_by_cached_key(Object::id);
        Ok(objects)
    }
}

impl DataSource for LiveObjects {
    type Provider = Kubesync;
    const NAME: &str = "kubesync_objects";

    async fn read(&mut self, call: &mut Call) -> Result<()> {
        let objects = self.query.list(call).await?;
        self.objects = Attr::Known(Dynamic::from(&objects.iter().map(exposed).collect()));
        let values = |it: &Object| (format!("{}/{}", it.namespace().unwrap_or_default(), it.name()), it.secret_texts());
        self.secret_data = Attr::Known(objects.iter().filter(|it| it.is_secret()).map(values).collect());
        Ok(())
    }
}

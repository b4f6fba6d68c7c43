//! The test's own view of the cluster, which does not pass through the relay.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
};

use futures::StreamExt as _;
use http::Method;
use kubesync_objects::{Apply, Change, Object, Selector};
use kubesync_tests::{Space, block_on};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::objects::{Content, HOME, Key, Kind, Live, Snapshot};

/// An administrator's client, to and from which the history's namespace is called `$NS`.
#[derive(Clone)]
pub struct Api(pub Space);

impl Api {
    pub fn expand(&self, value: &Value) -> Value {
        self.0.expand(&value.to_string()).parse().unwrap()
    }

    pub fn contract(&self, text: &[u8]) -> String {
        String::from_utf8_lossy(text).replace(&self.0.namespace, "$NS")
    }

    fn contracted(&self, object: &Object) -> Value {
        self.contract(object.json().to_string().as_bytes()).parse().unwrap()
    }

    /// The answer; none if it is 404.
    pub fn call(&self, method: Method, url: &str, body: Option<&Value>) -> Option<Value> {
        let body = body.map(|body| self.expand(body));
        match block_on(self.0.cluster().call(method, &self.0.expand(url), body.as_ref())) {
            Err(error) if error.code() == Some(404) => None,
            answer => Some(self.contract(&answer.unwrap()).parse().unwrap()),
        }
    }

    pub fn merge(&self, key: Key, patch: &Value, manager: &str) -> Value {
        let target = Object::try_from(self.expand(&key.object(&Content::default()))).unwrap().reference();
        self.contracted(&block_on(self.0.cluster().merge(&target, "", patch, Apply::by(manager))).unwrap())
    }

    /// Deletes an object if it is there, and waits until it is gone.
    pub fn delete(&self, key: Key) {
        if let Some(answer) = self.call(Method::DELETE, &key.url(), None).filter(|it| it["kind"] != "Status") {
            self.await_gone(&Live { key, json: answer });
        }
    }

    pub fn await_gone(&self, object: &Live) {
        let mut json = object.key.object(&Content::default());
        json["metadata"]["uid"] = object.uid().into();
        block_on(self.0.cluster().await_gone(&Object::try_from(self.expand(&json)).unwrap())).unwrap();
    }

    /// The bundles' names, by the documented name of an inventory.
    pub fn inventories(&self) -> Vec<String> {
        let list = self.call(Method::GET, &Kind::ConfigMap.url(Some(HOME)), None).unwrap();
        let names = list["items"].as_array().unwrap().iter().filter_map(|it| it["metadata"]["name"].as_str());
        names.filter_map(|name| Some(name.strip_prefix("kubesync-")?.to_owned())).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        for kind in Kind::ALL {
            if kind.crd().is_none_or(|crd| snapshot.contains_key(&crd)) {
                let mut list = self.call(Method::GET, &kind.url(None), None).unwrap_or_default();
                let items = list["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
                snapshot.extend(items.into_iter().filter_map(|it| Live::new(kind, it)).map(|it| (it.key, it)));
            }
        }
        snapshot
    }
}

/// Watches every kind, and records each deletion.
pub struct Deletions {
    recorded: Arc<Mutex<Vec<Live>>>,
    _watches: [AbortOnDropHandle<()>; Kind::ALL.len()],
}

impl Deletions {
    pub fn watch(api: &Api) -> Self {
        let recorded = Arc::default();
        let start = |kind| AbortOnDropHandle::new(tokio::spawn(record(api.clone(), kind, Arc::clone(&recorded))));
        let watches = block_on(async { Kind::ALL.map(start) });
        Self { recorded, _watches: watches }
    }

    /// Takes the deletions so far. A watch lags, and is down while its CRD is, so two snapshots back it up.
    pub fn take(&self, before: &Snapshot, after: &Snapshot) -> Vec<Live> {
        let mut deleted = std::mem::take(&mut *self.recorded.lock().unwrap());
        for object in before.values() {
            if after.values().chain(&deleted).all(|it| it.uid() != object.uid()) {
                deleted.push(object.clone());
            }
        }
        deleted
    }
}

async fn record(api: Api, kind: Kind, recorded: Arc<Mutex<Vec<Live>>>) {
    let served = kubesync_objects::Kind {
        api_version: api.0.expand(kind.api_version()),
        name: format!("{kind:?}"),
        plural: kind.plural(),
        namespaced: kind.is_namespaced(),
        verbs: Vec::new(),
    };
    let mut changes = pin!(api.0.cluster().watch(&served, &Selector::default()));
    while let Some(change) = changes.next().await {
        if let Change::Deleted(object) = change {
            recorded.lock().unwrap().extend(Live::new(kind, api.contracted(&object)));
        }
    }
}

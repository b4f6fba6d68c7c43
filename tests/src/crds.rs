//! The CRDs of Config Sync and OperatorConfig: those that kubesync ships, and the upstream ones.

use std::path::Path;

use kubesync_api::keys::BUILTIN_ENGINE_LABEL;
use kubesync_infra::{crds, files};
use kubesync_objects::{Apply, Cluster, Object, yaml};

/// Those that kubesync ships.
pub fn shipped() -> Vec<Object> {
    [crds::config_sync().unwrap(), vec![crds::operator_config().unwrap()]].concat()
}

/// Their upstream originals, if those are at hand.
pub fn upstream() -> Option<Vec<Object>> {
    let folder = std::env::var_os("KUBESYNC_TEST_CRDS")?;
    let original = |ours: &Object| {
        let file = format!("{}.yaml", ours.defined_kind().unwrap().1.to_lowercase());
        yaml::objects(&files::read(&Path::new(&folder).join(file)).unwrap()).unwrap().remove(0).content
    };
    Some(shipped().iter().map(original).collect())
}

/// Installs CRDs with the label that lets the built-in engine use them, and waits until their kinds are served.
pub async fn install(cluster: &Cluster, crds: &[Object]) {
    for mut crd in crds.iter().cloned() {
        crd.set_label(BUILTIN_ENGINE_LABEL, "true");
        cluster.apply(&crd, Apply::by("test")).await.unwrap();
    }
    for crd in crds {
        await_served(cluster, crd).await;
    }
}

/// Waits until each version of a CRD is served.
pub async fn await_served(cluster: &Cluster, crd: &Object) {
    let (group, kind) = crd.defined_kind().unwrap();
    for version in crd.json()["spec"]["versions"].as_array().unwrap().iter().filter(|it| it["served"] == true) {
        cluster.await_kind(&format!("{group}/{}", version["name"].as_str().unwrap()), kind).await.unwrap();
    }
}

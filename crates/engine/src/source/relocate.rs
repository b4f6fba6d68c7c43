//! `helm.deployNamespace`: moves all that a chart renders into one namespace.

use std::{collections::HashSet, io};

use async_trait::async_trait;
use kubesync_api::{keys::DEPENDS_ON, source::is_manifest};
use kubesync_objects::{Object, yaml};
use kubesync_source::{Access, Error, Snapshot, Source, helm};

/// Kubernetes' own groups that have kinds in namespaces, each with those of its kinds that are in none.
const BUILT_IN: [(&str, &[&str]); 10] = [
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"]),
    ("apps", &[]),
    ("autoscaling", &[]),
    ("batch", &[]),
    ("coordination.k8s.io", &[]),
    ("discovery.k8s.io", &[]),
    ("events.k8s.io", &[]),
    ("networking.k8s.io", &["IngressClass", "IPAddress", "ServiceCIDR"]),
    ("policy", &["PodSecurityPolicy"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
];

/// A chart whose objects are moved after each rendering.
pub struct Relocated {
    release: helm::Release,
    namespace: String,
    /// The version whose files have been rewritten.
    done: Option<String>,
}

impl Relocated {
    pub fn new(release: helm::Release, namespace: String) -> Self {
        Self { release, namespace, done: None }
    }
}

#[async_trait]
impl Source for Relocated {
    async fn fetch(&mut self, access: &Access) -> Result<Snapshot, Error> {
        let done = self.done.take();
        let rendered = self.release.fetch(access).await?;
        if done.as_ref() != Some(&rendered.revision) {
            rewrite(&rendered, &self.namespace).map_err(helm::Error::from)?;
        }
        self.done = Some(rendered.revision.clone());
        Ok(rendered)
    }
}

fn rewrite(rendered: &Snapshot, namespace: &str) -> io::Result<()> {
    let mut files = Vec::new();
    for path in rendered.files()?.iter().filter(|path| is_manifest(path)).map(|path| rendered.folder.join(path)) {
        // A file that cannot be read is left for those who report on files.
        if let Ok(documents) = yaml::objects(&String::from_utf8_lossy(&std::fs::read(&path)?)) {
            files.push((path, documents.into_iter().map(|it| it.content).collect::<Vec<_>>()));
        }
    }
    relocate(files.iter_mut().flat_map(|(_, objects)| objects).collect(), namespace);
    files.iter().try_for_each(|(path, objects)| {
        let documents: Vec<_> = objects.iter().map(|object| format!("{:#}\n", object.json())).collect();
        std::fs::write(path, documents.join("---\n"))
    })
}

/// No cluster is asked, so a custom resource moves only if it names a namespace.
fn is_namespaced(object: &Object) -> bool {
    let built_in = BUILT_IN.iter().find(|(group, _)| *group == object.group());
    built_in.map_or(object.namespace().is_some(), |(_, others)| !others.contains(&object.kind()))
}

fn relocate(objects: Vec<&mut Object>, namespace: &str) {
    let address = |object: &Object| {
        let namespace = object.namespace().unwrap_or("default");
        format!("{}/namespaces/{namespace}/{}/{}", object.group(), object.kind(), object.name())
    };
    let moving: HashSet<_> = objects.iter().filter(|it| is_namespaced(it)).map(|it| address(it)).collect();
    for object in objects {
        if let Some(target) = object.annotation(DEPENDS_ON).filter(|target| moving.contains(*target)) {
            let parts = target.split('/').enumerate().map(|(index, part)| if index == 2 { namespace } else { part });
            object.set_annotation(DEPENDS_ON, parts.collect::<Vec<_>>().join("/"));
        }
        if is_namespaced(object) {
            object.set_namespace(Some(namespace));
        }
        let places = match (object.group(), object.kind()) {
            ("", "Namespace") => vec!["/metadata/name".to_owned()],
            ("apiregistration.k8s.io", "APIService") => vec!["/spec/service/namespace".to_owned()],
            ("apiextensions.k8s.io", _) => vec!["/spec/conversion/webhook/clientConfig/service/namespace".to_owned()],
            (_, "ClusterRoleBinding") => {
                let count = object.json()["subjects"].as_array().map_or(0, Vec::len);
                (0..count).map(|index| format!("/subjects/{index}/namespace")).collect()
            }
            _ => Vec::new(),
        };
        for place in places {
            if let Some(value) = object.json_mut().pointer_mut(&place) {
                *value = namespace.into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHART: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: OLD}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: OLD}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a, NONE annotations: {config.kubernetes.io/depends-on: /namespaces/OLD/Secret/a}}}
---
{apiVersion: a.io/v1, kind: B, metadata: {name: a, annotations: {config.kubernetes.io/depends-on: /namespaces/old/Secret/b}}}
---
{apiVersion: a.io/v1, kind: C, metadata: {name: a, namespace: OLD}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: a}, subjects: [{name: a}, {namespace: OLD}]}";

    #[test]
    fn objects_move_and_so_do_their_references_to_each_other() {
        let chart = |old, none| {
            let objects = yaml::objects(&CHART.replace("OLD", old).replace("NONE", none)).unwrap();
            objects.into_iter().map(|it| it.content).collect::<Vec<_>>()
        };
        let mut moved = chart("old", "");
        relocate(moved.iter_mut().collect(), "new");
        assert_eq!(moved, chart("new", "namespace: new,"));
    }
}

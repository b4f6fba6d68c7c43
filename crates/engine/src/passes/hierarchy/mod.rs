//! The hierarchy format, in which an object's folder says where it goes.

mod config;
mod tree;

use std::collections::HashSet;

use self::tree::Tree;
use super::{
    Code, Fault, Manifest, Scope, fault,
    kinds::{CLUSTER, CLUSTER_SELECTOR, CONFIG_MANAGEMENT, HIERARCHY_CONFIG, NAMESPACE, NAMESPACE_SELECTOR, REPO},
    shape::{Shape, text},
};

const SYSTEM: &str = "system";
const CLUSTER_WIDE: &str = "cluster";
const REGISTRY: &str = "clusterregistry";
const NAMESPACES: &str = "namespaces";
/// No other folders are read.
pub const TOP_FOLDERS: [&str; 4] = [SYSTEM, CLUSTER_WIDE, REGISTRY, NAMESPACES];

const DEPTH_SUFFIX: &str = ".tree.hnc.x-k8s.io/depth";
const HNC_MANAGER: &str = "hnc.x-k8s.io/managed-by";
const EARLIER_HNC_MANAGER: &str = "configsync.gke.io/original-hnc-managed-by-value";

static REPO_SPEC: Shape = Shape::Fields(&[(&["version"], &Shape::Text)]);

/// The rules that need no scopes.
pub fn check_files(manifests: &[Manifest]) -> Vec<Fault> {
    let mut faults: Vec<_> = manifests.iter().filter_map(check_folder_name).collect();
    for manifest in manifests {
        faults.extend(manifest.label_keys().filter(|key| key.ends_with(DEPTH_SUFFIX)).map(|key| {
            let message = format_args!("the label {key} is for Config Sync to set");
            manifest.fault(Code::DepthLabel, &["metadata", "labels", key], message)
        }));
        if manifest.is(CLUSTER) || manifest.is(CLUSTER_SELECTOR) {
            faults.extend(misplaced(manifest, REGISTRY));
        }
    }
    faults.extend(check_repo(&manifests.iter().filter(|it| it.is(REPO)).collect::<Vec<_>>()).err());
    faults
}

fn check_folder_name(manifest: &Manifest) -> Option<Fault> {
    let (object, folder) = (&manifest.object, manifest.folder_name());
    if !manifest.is_exactly(NAMESPACE) {
        let message = format!("metadata.namespace must be left out, or be the folder's name, {folder}");
        let differs = object.namespace().is_some_and(|namespace| namespace != folder);
        differs.then(|| manifest.fault(Code::NamespaceUnlikeFolder, &["metadata", "namespace"], message))
    } else if folder == NAMESPACES {
        let message = format_args!("a Namespace needs a folder of its own, such as {NAMESPACES}/{}/", object.name());
        Some(manifest.fault(Code::NamespaceWithoutFolder, &[], message))
    } else {
        let message = format!("a Namespace must be named as its folder, {folder}");
        (object.name() != folder).then(|| manifest.fault(Code::NameUnlikeFolder, &["metadata", "name"], message))
    }
}

fn check_repo(repos: &[&Manifest]) -> Result<(), Fault> {
    match *repos {
        [] => {
            let message =
                "the hierarchy format needs a Repo in system/; for any other layout, set sourceFormat to unstructured";
            Err(Fault::about(Code::MissingRepo, [], message))
        }
        [repo] if ["1.0.0", "0.1.0"].contains(&text(&REPO_SPEC.spec_of(repo, REPO)?["version"])) => Ok(()),
        [repo] => Err(repo.fault(Code::BadRepoVersion, &["spec", "version"], "spec.version must be 1.0.0")),
        _ => Err(Fault::about(Code::NotTheOnlyOne, repos.iter().copied(), "a hierarchy may have only one Repo")),
    }
}

fn misplaced(manifest: &Manifest, home: &str) -> Option<Fault> {
    let message = format!("this {} belongs in {home}/", manifest.object.kind());
    (manifest.top_folder() != home).then(|| manifest.fault(Code::WrongTopFolder, &[], message))
}

/// Gives the objects in a Namespace's folder that namespace, and each Namespace the marks of its place.
pub fn name_namespaces(manifests: &mut [Manifest]) {
    let declared = manifests.iter().filter(|it| it.is(NAMESPACE) && it.top_folder() == NAMESPACES);
    let declared: HashSet<_> =
        declared.filter(|it| it.object.name() == it.folder_name()).map(|it| it.object.name().to_owned()).collect();
    for manifest in manifests.iter_mut().filter(|it| it.top_folder() == NAMESPACES) {
        let (folder, name) = (manifest.folder().to_owned(), manifest.folder_name().to_owned());
        if manifest.is_exactly(NAMESPACE) {
            let ancestors: Vec<_> = folder.split('/').skip(1).collect();
            for (ancestor, depth) in ancestors.iter().zip((0..ancestors.len()).rev()) {
                manifest.object.set_label(&format!("{ancestor}{DEPTH_SUFFIX}"), depth.to_string());
            }
            if let Some(earlier) = manifest.object.annotation(HNC_MANAGER).filter(|it| !it.is_empty()) {
                manifest.object.set_annotation(EARLIER_HNC_MANAGER, earlier.to_owned());
            }
            manifest.object.set_annotation(HNC_MANAGER, CONFIG_MANAGEMENT);
        } else if !manifest.is(NAMESPACE) && !manifest.is(NAMESPACE_SELECTOR) && declared.contains(&name) {
            // Only the name counts, so this goes for an abstract folder that is named as a Namespace too.
            manifest.object.set_namespace(Some(&name));
        }
    }
}

/// Checks the layout, and copies each object of an abstract folder to the Namespaces beneath it.
pub fn place(manifests: Vec<Manifest>) -> Result<Vec<Manifest>, Vec<Fault>> {
    fault::refuse(manifests.iter().filter_map(check_top_folder).collect())?;
    let (mut cluster_wide, mut configs, mut tree) = (Vec::new(), Vec::new(), Tree::default());
    for manifest in manifests {
        match manifest.top_folder() {
            NAMESPACES => tree.add(manifest),
            CLUSTER_WIDE => cluster_wide.push(manifest),
            _ => configs.extend(manifest.is(HIERARCHY_CONFIG).then_some(manifest)),
        }
    }
    let (not_inherited, mut faults) = config::read(&configs, &cluster_wide);
    faults.extend(tree.check());
    fault::refuse(faults)?;
    cluster_wide.extend(tree.flatten(&not_inherited)?);
    Ok(cluster_wide)
}

fn check_top_folder(manifest: &Manifest) -> Option<Fault> {
    let is_any = |kinds: [_; 2]| kinds.into_iter().any(|kind| manifest.is_exactly(kind));
    match manifest.scope {
        None => [SYSTEM, REGISTRY].contains(&manifest.top_folder()).then(|| {
            let message = format_args!("an object of an unknown kind belongs in {CLUSTER_WIDE}/ or {NAMESPACES}/");
            manifest.fault(Code::Internal, &[], message)
        }),
        Some(Scope::Cluster) if is_any([REPO, HIERARCHY_CONFIG]) => misplaced(manifest, SYSTEM),
        Some(Scope::Cluster) if !is_any([NAMESPACE, NAMESPACE_SELECTOR]) => misplaced(manifest, CLUSTER_WIDE),
        Some(_) => misplaced(manifest, NAMESPACES),
    }
}

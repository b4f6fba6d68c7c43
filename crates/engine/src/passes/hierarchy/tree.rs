//! The folders beneath `namespaces/`. One that holds a Namespace stands for it, and any other is abstract.

use std::collections::BTreeMap;

use kubesync_api::sync::SourceFormat;

use super::config::Kinds;
use crate::passes::{
    Code, Fault, Manifest, fault,
    kinds::{BY_NAMESPACE_SELECTOR, NAMESPACE, NAMESPACE_SELECTOR},
    selector,
};

#[derive(Default)]
pub struct Tree {
    /// The folders that hold anything but selectors, by their paths.
    folders: BTreeMap<String, Folder>,
    selectors: Vec<Manifest>,
}

#[derive(Default)]
struct Folder {
    namespaces: Vec<Manifest>,
    others: Vec<Manifest>,
}

impl Folder {
    fn is_abstract(&self) -> bool {
        self.namespaces.is_empty()
    }
}

impl Tree {
    pub fn add(&mut self, manifest: Manifest) {
        if manifest.is_exactly(NAMESPACE_SELECTOR) {
            return self.selectors.push(manifest);
        }
        let folder = self.folders.entry(manifest.folder().to_owned()).or_default();
        if manifest.is_exactly(NAMESPACE) { &mut folder.namespaces } else { &mut folder.others }.push(manifest);
    }

    fn above(&self, path: &str) -> impl Iterator<Item = &Folder> {
        path.match_indices('/').filter_map(|(end, _)| self.folders.get(&path[..end]))
    }

    fn beneath(&self, path: &str) -> impl Iterator<Item = &Folder> {
        // `0` is the character after `/`.
        self.folders.range(format!("{path}/")..format!("{path}0")).map(|(_, folder)| folder)
    }

    /// The folders that are not inside a Namespace's.
    fn reachable(&self) -> impl Iterator<Item = (&String, &Folder)> {
        self.folders.iter().filter(|(path, _)| self.above(path).all(Folder::is_abstract))
    }

    /// Checks that each object has somewhere to go, and that selectors are where their users can see them.
    pub fn check(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (path, folder) in self.reachable() {
            if folder.namespaces.len() > 1 {
                faults.push(Fault::about(
                    Code::NotTheOnlyOne,
                    &folder.namespaces,
                    "a folder may hold only one Namespace",
                ));
            } else if folder.is_abstract() && self.beneath(path).all(Folder::is_abstract) {
                let message = format_args!("{path}/ has objects, and no Namespace in it or beneath it");
                faults.push(Fault::about(Code::NoNamespace, &folder.others, message));
            }
        }
        faults.extend(self.folders.values().flat_map(|it| &it.others).filter_map(|it| self.check_selector_of(it)));
        let misplaced = |it: &&Manifest| self.folders.get(it.folder()).is_some_and(|folder| !folder.is_abstract());
        let message = "a NamespaceSelector belongs in an abstract folder, and not in a Namespace's";
        faults.extend(
            self.selectors.iter().filter(misplaced).map(|it| it.fault(Code::SelectorInNamespace, &[], message)),
        );
        faults
    }

    fn check_selector_of(&self, manifest: &Manifest) -> Option<Fault> {
        let name = manifest.object.annotation(BY_NAMESPACE_SELECTOR)?;
        let Some(selector) = self.selectors.iter().find(|it| it.object.name() == name) else {
            return Some(selector::unknown_for_namespaces(manifest, name));
        };
        // Config Sync compares the paths as text, so a selector in `eng/` is seen from `engine/`.
        (!manifest.inner_path().starts_with(selector.folder())).then(|| {
            let message =
                format_args!("the NamespaceSelector {name} must be in this object's folder, or in one above it");
            Fault::about(Code::UnknownSelector, [manifest, selector], message)
        })
    }

    /// Each Namespace with its own objects and those that it inherits.
    pub fn flatten(&self, not_inherited: &Kinds<'_>) -> Result<Vec<Manifest>, Vec<Fault>> {
        let mut faults = Vec::new();
        let selectors = selector::for_namespaces(&self.selectors, SourceFormat::Hierarchy);
        let selectors = selectors.map_err(|found| faults.extend(found)).unwrap_or_default();
        let mut placed = Vec::new();
        for (path, folder) in self.reachable() {
            let Some(namespace) = folder.namespaces.first() else {
                let banned =
                    folder.others.iter().filter(|it| not_inherited.contains(&(it.object.group(), it.object.kind())));
                let message =
                    "a HierarchyConfig gives this kind the mode `none`, so it must be in a Namespace's folder";
                faults.extend(banned.map(|it| it.fault(Code::NotInherited, &["kind"], message)));
                continue;
            };
            let inside: Vec<_> = self.beneath(path).flat_map(|it| it.namespaces.iter().chain(&it.others)).collect();
            if !inside.is_empty() {
                let message = format_args!("{path}/ is a Namespace's folder, so it must have no folders with objects");
                faults.push(Fault::about(Code::FolderInNamespace, inside, message));
            }
            let is_selected = |manifest: &&Manifest| {
                let selector = manifest.object.annotation(BY_NAMESPACE_SELECTOR).and_then(|name| selectors.get(name));
                selector.is_none_or(|selector| selector.matches(Some(&namespace.object)))
            };
            let members = self.above(path).chain([folder]).flat_map(|it| &it.others).filter(is_selected);
            placed.push(namespace.clone());
            placed.extend(members.map(|it| it.copy_to(namespace.object.name())));
        }
        fault::refuse(faults).map(|()| placed)
    }
}

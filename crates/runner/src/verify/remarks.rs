//! What would sync, and is probably not what the author meant.

use std::collections::HashSet;

use kubesync_api::sync::{self, SyncKind, SyncObject};
use kubesync_engine::{
    passes::{Files, Plan, Selection},
    resource,
};
use kubesync_objects::{Object, ObjectId};

use super::{Location, Remark, folder::Revision};

pub fn on_files(files: &Files) -> Vec<Remark> {
    let remark = |(path, content): (&std::path::Path, &[u8])| {
        let (path, text) = (path.to_string_lossy().into_owned(), String::from_utf8_lossy(content));
        let (line, what) = match text.split('\n').zip(1..).find(|(line, _)| line.starts_with('\u{feff}')) {
            Some((_, line)) => (line, "has a byte-order mark, which Config Sync reads only through Kustomize"),
            None if text.contains('\r') && !text.contains('\n') => {
                (1, "ends its lines with CR alone, so Config Sync reads its first document at most")
            }
            None => return None,
        };
        Some(Remark { text: format!("{path} {what}"), at: Some(Location { path, line }) })
    };
    files.iter().filter_map(remark).collect()
}

pub fn on_selection(revision: &Revision, selection: &Selection, cluster_name: Option<&str>) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if let (Some(first), None) = (selection.left_out.first(), cluster_name) {
        let (count, object) = (selection.left_out.len(), &first.object);
        let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        let text =
            format!("cluster selectors leave out {object}{others}, as the cluster has no name; give --cluster-name");
        remarks.push(Remark { text, at: Some(revision.locate(first.path(), first.place(&[]).line)) });
    }
    if selection.is_dynamic() {
        let text = "a dynamic NamespaceSelector sees only the folder's Namespaces here, and those of an empty cluster";
        remarks.push(text.to_owned().into());
    }
    remarks
}

pub fn on_plan(revision: &Revision, plan: &Plan) -> Vec<Remark> {
    if plan.objects.is_empty() && plan.withheld.is_empty() {
        let why = if revision.declared().is_empty() { "has no manifests" } else { "has no object that is selected" };
        return vec![format!("the folder {why}, so nothing is synced").into()];
    }
    let stalls = plan.objects.iter().filter_map(|object| Some((object, stall(object)?)));
    stalls.map(|(object, why)| about(revision, object, format!("{object} would stall: {why}"))).collect()
}

/// No server judges an object whose selector picks no namespace.
pub fn on_copies(revision: &Revision, originals: &[Object], plan: &Plan) -> Vec<Remark> {
    let name = |object: &Object| ObjectId { namespace: None, ..object.id() };
    let copied: HashSet<_> = plan.objects.iter().chain(&plan.withheld).map(name).collect();
    let uncopied = originals.iter().filter(|it| !copied.contains(&name(it)));
    let remark = |object| {
        about(revision, object, format!("{object} is not checked, as its NamespaceSelector picks no Namespace here"))
    };
    uncopied.map(remark).collect()
}

/// Why the manager would refuse a declared sync.
fn stall(object: &Object) -> Option<String> {
    SyncKind::ALL.iter().find(|kind| object.is(sync::GROUP, kind.as_str()))?;
    Some(object.parse::<SyncObject>().ok()?.violations().first()?.to_string())
}

pub fn about(revision: &Revision, object: &Object, text: String) -> Remark {
    Remark { text, at: revision.find(&resource(object)) }
}

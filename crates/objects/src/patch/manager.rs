//! The name of a patch that is given none.

use std::collections::BTreeSet;

use serde_json::json;

use super::{declare::Want, embedded::Item, record::Record, store::Records};
use crate::{Path, drift::Digest};

/// The same for a create that is repeated, and different for two patches of different fields.
///
/// A patch keeps its name when its fields change, so the first choice may be that of a patch of other fields by now.
pub(super) fn default_manager(wants: &[(Path, Want)], items: &[Item], records: &Records) -> String {
    let paths = wants.iter().map(|(path, _)| path.clone()).chain(items.iter().map(|item| item.spot.whole()));
    let paths: BTreeSet<_> = paths.collect();
    let name = |choice: usize| format!("kubesync-{}", &Digest::of(Some(&json!([paths, choice]))).as_str()[..12]);
    let mut names = (0..records.len() + 8).map(name);
    let has_these_paths = |record: &Record| paths == record.paths();
    let repeated = names.clone().find(|name| records.get(name).is_some_and(has_these_paths));
    repeated.or_else(|| names.find(|name| !records.contains_key(name))).unwrap_or_default()
}

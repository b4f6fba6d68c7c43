//! What is wrong with a source, and where.

use std::{collections::BTreeMap, fmt::Display};

use kubesync_api::sync::{ErrorResource, SyncError};

use super::{Code, Manifest};

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Config Sync's code for it.
    pub code: Code,
    /// What is wrong. It never quotes a value that may be a Secret's.
    pub message: String,
    /// Where, with the place to mend first.
    pub places: Vec<Place>,
}

/// A file, or an object in one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's path from the top of the source, and the object if it could be read.
    pub resource: ErrorResource,
    /// The line, counting from 1.
    pub line: Option<u64>,
}

impl Fault {
    pub(super) fn in_file(code: Code, path: &str, line: Option<u64>, message: impl Display) -> Self {
        let resource = ErrorResource { source_path: path.to_owned(), ..ErrorResource::default() };
        Self { code, message: message.to_string(), places: vec![Place { resource, line }] }
    }

    pub(super) fn about<'a>(code: Code, all: impl IntoIterator<Item = &'a Manifest>, message: impl Display) -> Self {
        Self { code, message: message.to_string(), places: all.into_iter().map(|it| it.place(&[])).collect() }
    }
}

/// A status has no field for a line, so the message has it.
impl From<Fault> for SyncError {
    fn from(Fault { code, message, places }: Fault) -> Self {
        let line = match places[..] {
            [Place { line: Some(line), .. }] => format!("line {line}: "),
            _ => String::new(),
        };
        let error_resources = places.into_iter().map(|place| place.resource).collect();
        Self { error_resources, ..code.error(format_args!("{line}{message}")) }
    }
}

/// Ends a pass that has found faults.
pub fn refuse(faults: Vec<Fault>) -> Result<(), Vec<Fault>> {
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

/// A fault for each set of selectors that share a name.
pub fn namesakes<'a>(selectors: impl Iterator<Item = &'a Manifest>) -> Vec<Fault> {
    duplicates(selectors, |it| it.object.name())
}

/// A fault for each set of objects that have the same key.
pub fn duplicates<'a, K: Ord>(all: impl Iterator<Item = &'a Manifest>, key: impl Fn(&'a Manifest) -> K) -> Vec<Fault> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for manifest in all {
        by_key.entry(key(manifest)).or_default().push(manifest);
    }
    let fault = |copies: Vec<&Manifest>| {
        let message = format!("{} is declared {} times", copies[0].object, copies.len());
        Fault::about(Code::Duplicate, copies, message)
    };
    by_key.into_values().filter(|copies| copies.len() > 1).map(fault).collect()
}

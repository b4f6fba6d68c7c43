//! The mistakes found in some files.

use std::{fmt, path::Path};

use crate::node;

/// All that is wrong with the files, one problem to a line, each with its file and line.
#[derive(Debug, Default, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Errors(Vec<String>);

impl Errors {
    /// A mistake is reported once, however many rows of `each` or uses of a file share it.
    pub(crate) fn add(&mut self, file: &Path, line: Option<u64>, problem: impl fmt::Display) {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let problem = format!("{}{line}: {problem}", file.display());
        if !self.0.contains(&problem) {
            self.0.push(problem);
        }
    }

    /// The value, or none with the error noted.
    pub(crate) fn note<T>(&mut self, file: &Path, result: Result<T, node::Error>) -> Option<T> {
        result.map_err(|error| self.add(file, error.line, error.message)).ok()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

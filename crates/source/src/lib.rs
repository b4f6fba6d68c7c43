//! Git, OCI, Helm and Kustomize. Each gives a [`Snapshot`]: a folder and a revision.
//!
//! Begin with [`Source`], which [`git::Checkout`], [`oci::Image`] and [`helm::Release`] implement.
//! [`kustomize::Kustomize`] makes one snapshot from another. [`Program`] is how all of kubesync runs a program.
//!
//! Nothing here reads this machine's logins or settings: all that a fetch may use is in its [`Access`].

mod access;
pub mod git;
pub mod helm;
pub mod kustomize;
pub mod oci;
pub mod program;
mod snapshot;
#[cfg(test)]
mod testing;

use std::{io, path::PathBuf, time::Duration};

use async_trait::async_trait;

pub use self::{
    access::{Access, Login, SshKey},
    program::Program,
    snapshot::Snapshot,
};

/// How long fetching, or rendering, may take.
pub const LIMIT: Duration = Duration::from_mins(2);

/// Something that can be fetched again and again.
#[async_trait]
pub trait Source: Send + Sync {
    /// Gives what the source holds now. The folder lasts until the next fetch, or until the source is dropped.
    ///
    /// A fetch that fails or is dropped halfway does no harm to the next.
    async fn fetch(&mut self, access: &Access) -> Result<Snapshot, Error>;
}

/// A source could not be fetched.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Oci(#[from] oci::Error),
    #[error(transparent)]
    Helm(#[from] helm::Error),
}

/// A program that renders sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Renderer {
    Helm,
    Kustomize,
}

/// Finds programs. It is asked only for one that a source needs, so it may install it.
#[async_trait]
pub trait Toolbox: Send + Sync {
    /// The program's absolute path.
    async fn locate(&self, renderer: Renderer) -> io::Result<PathBuf>;
}

/// An error with its causes, on one line.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    let mut causes: Vec<_> = causes.collect();
    causes.dedup();
    causes.join(": ")
}

//! Git repositories for an engine to sync from, and a server for them.

mod repository;
mod server;
#[cfg(test)]
mod tests;
mod work_tree;

pub use repository::{Change, DEFAULT_BRANCH, Error, FilePath, InvalidPath, Repository};
pub use server::{Credentials, Error as ServerError, Server, ServerOptions};
pub use work_tree::{Error as WorkTreeError, TreeCopy, WorkTree};

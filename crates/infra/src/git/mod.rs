//! Git repositories for an engine to sync from, and servers for them.

mod repository;
mod server;
mod ssh;
#[cfg(test)]
mod tests;
mod tunnel;
mod work_tree;

pub use repository::{Change, DEFAULT_BRANCH, Error, FilePath, InvalidPath, Repository};
pub use server::{Credentials, Error as ServerError, Server, ServerOptions};
pub use ssh::SshServer;
pub use tunnel::Tunnel;
pub use work_tree::{Error as WorkTreeError, TreeCopy, WorkTree};

//! Git repositories for an engine to sync from, and a server for them.

mod repository;
mod server;
#[cfg(test)]
mod tests;
mod work_tree;

pub use repository::{Change, DEFAULT_BRANCH, Error, FilePath, InvalidPath, Repository};
pub use server::{Credentials, Error as ServerError, Server, ServerOptions};
use tokio::process::Command;
pub use work_tree::{Error as WorkTreeError, WorkTree};

/// Git, deaf to the user's configuration and to the variables that a surrounding hook may have set.
fn git() -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

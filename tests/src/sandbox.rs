//! A place for one test to run `kubesync` in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use kubesync_infra::files;
use kubesync_infra::ledger::{Ledger, Listing};
use kubesync_infra::tools::Tools;
use tempfile::TempDir;

/// Variables by which the CI system that runs the tests would steer the program under test.
const AMBIENT: [&str; 9] = [
    "ARTIFACTS",
    "GITHUB_ACTIONS",
    "GITHUB_STEP_SUMMARY",
    "JOB_SPEC",
    "KUBECONFIG",
    "TF_CLI_CONFIG_FILE",
    "TF_PLUGIN_CACHE_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];

/// A working folder, a home and a ledger of its own. Only the cache of programs is shared.
///
/// Whatever its ledger still holds is removed when it is dropped.
pub struct Sandbox(TempDir);

impl Default for Sandbox {
    fn default() -> Self {
        Self(TempDir::with_prefix("kubesync-test-").unwrap())
    }
}

impl Sandbox {
    /// A path inside the working folder.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    /// Writes a file in the working folder.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        files::create_dir(path.parent().unwrap()).unwrap();
        files::write(&path, content).unwrap();
        path
    }

    /// Reads a file in the working folder.
    pub fn read(&self, path: &str) -> String {
        files::read(&self.path(path)).unwrap()
    }

    /// A command that runs in the sandbox.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("HOME", self.path("home")).env("KUBESYNC_STATE", self.path("ledger"));
        command.env("KUBESYNC_CACHE", Tools::from_env().unwrap().cache().parent().unwrap());
        command.env("CHECKPOINT_DISABLE", "1");
        for variable in AMBIENT {
            command.env_remove(variable);
        }
        command
    }

    /// `kubesync` with these arguments, ready for `.assert()`.
    pub fn kubesync(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.command(crate::kubesync_program());
        command.args(args);
        command
    }

    /// What its ledger holds.
    pub fn entries(&self) -> Vec<Listing> {
        Ledger::at(&self.path("ledger")).unwrap().list().unwrap().into_iter().map(Result::unwrap).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for error in self.entries().iter().filter_map(|entry| entry.remove().err()) {
            eprintln!("the sandbox left something behind: {error}");
        }
    }
}

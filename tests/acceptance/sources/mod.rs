//! Fetching and rendering with the real programs, and the servers that scenarios publish to. None needs a cluster.

mod kustomize;
mod registry;
mod ssh;

/// Whether the program is on `PATH`, where `scripts/test` puts it. If not, the test says that it is skipped.
fn has(program: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(program).exists());
    if !found {
        eprintln!("skipped: {program} is not on PATH");
    }
    found
}

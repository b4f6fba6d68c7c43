//! From a git repository to the objects that a commit wants applied.

mod check;
pub mod git;
pub mod plan;
pub mod read;

use std::{process::Stdio, time::Duration};

use tokio::process::Command;

/// How long fetching, or rendering, may take.
const TIMEOUT: Duration = Duration::from_mins(2);

/// Runs a program, and gives its stdout or else its stderr. Dropping the future kills it.
async fn output(command: &mut Command) -> Result<String, String> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr).trim().to_owned()) }
}

//! Runs a program to its end.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{ExitStatus, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// How many of a program's last lines an error quotes.
pub(crate) const QUOTED_LINES: usize = 15;

/// A program did not do its job. Its arguments are left out, as they may hold credentials.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot run {program}")]
    Start { program: String, source: io::Error },
    #[error("{program} failed ({status}):\n{stderr}")]
    Failed { program: String, status: ExitStatus, stderr: String },
}

/// Runs `command` with `input` on its stdin, and gives its stdout if it succeeds.
pub async fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, Error> {
    let output = output(command, input).await?;
    stdout_of(command.as_std(), Ok(output))
}

/// Runs `command` in a process group of its own, which is killed when the program ends or the future is dropped.
pub async fn output(command: &mut Command, input: &[u8]) -> Result<Output, Error> {
    let running = async {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn()?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program that stops reading explains itself through its exit status.
                stdin.write_all(input).await.ok();
            }
            Ok(())
        };
        // What it has left in the background would keep the pipes open.
        let end = async move { child.wait().await.inspect(|_| drop(group)) };
        let ((), status, stdout, stderr) = tokio::try_join!(feed, end, read_all(stdout), read_all(stderr))?;
        Ok(Output { status, stdout, stderr })
    };
    let output = running.await;
    output.map_err(|source| Error::Start {
        program: command.as_std().get_program().to_string_lossy().into_owned(),
        source,
    })
}

/// Kills a process group when it is dropped.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            // The group may have ended by itself.
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

/// Like [`run`] with no input, for a program that prints text. The text is trimmed.
pub async fn text(command: &mut Command) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&run(command, &[]).await?).trim().to_owned())
}

/// Like [`run`] with no input, for code that cannot await. At `limit`, the program is killed with its children.
pub(crate) fn run_blocking(command: &mut std::process::Command, limit: Duration) -> Result<Vec<u8>, Error> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let output = command.spawn().and_then(|child| {
        let (group, (ended, waiter)) = (Pid::from_child(&child), mpsc::channel());
        std::thread::spawn(move || ended.send(child.wait_with_output()));
        waiter.recv_timeout(limit).unwrap_or_else(|_| {
            kill_process_group(group, Signal::KILL)?;
            Err(io::Error::other(format!("it gave no answer in {limit:?}")))
        })
    });
    stdout_of(command, output)
}

fn stdout_of(command: &std::process::Command, output: io::Result<Output>) -> Result<Vec<u8>, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    match output {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(Output { status, stderr, .. }) => {
            let stderr = last_lines(&String::from_utf8_lossy(&stderr), QUOTED_LINES);
            Err(Error::Failed { program, status, stderr })
        }
        Err(source) => Err(Error::Start { program, source }),
    }
}

/// The last `count` lines of `text`.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_given_up_on() {
        let hung = run_blocking(std::process::Command::new("sleep").arg("600"), Duration::from_millis(1));
        assert!(matches!(hung, Err(Error::Start { source, .. }) if source.to_string() == "it gave no answer in 1ms"));
    }
}

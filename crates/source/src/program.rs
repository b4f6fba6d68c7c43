//! Runs a program to its end: with a time limit, a chosen environment, and nothing left behind.

use std::{
    ffi::OsStr,
    io,
    path::Path,
    process::{ExitStatus, Output, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt as _, AsyncWriteExt as _},
    process::Command,
};

/// How many of a program's last lines an error quotes.
pub const QUOTED_LINES: usize = 15;
/// The limit of a program whose caller has a deadline of its own, and ends it by dropping the future.
pub const UNTIL_DROPPED: Duration = Duration::MAX;

/// A program did not do its job. Its arguments are left out, as they may hold credentials.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot run {program}")]
    Start { program: String, source: io::Error },
    #[error("{program} did not end within {limit:?}")]
    TimedOut { program: String, limit: Duration },
    #[error("{program} failed ({status}):\n{stderr}")]
    Failed { program: String, status: ExitStatus, stderr: String },
}

impl Error {
    /// What the program said, or else why it said nothing.
    pub fn words(&self) -> String {
        match self {
            Self::Failed { stderr, .. } if !stderr.is_empty() => stderr.clone(),
            other => crate::with_causes(other),
        }
    }
}

/// A program, and how to run it.
pub struct Program {
    name: String,
    command: Command,
    input: Vec<u8>,
    limit: Duration,
}

impl Program {
    /// A program that sees none of this process's variables but `PATH`.
    pub fn bare(program: impl AsRef<OsStr>, limit: Duration) -> Self {
        // With other variables and no path, Rust would fork, which copies this process's page tables.
        let command = Command::new(which::which(&program).as_deref().map_or(program.as_ref(), Path::as_os_str));
        let mut program = Self { command, ..Self::inheriting(program, limit) };
        program.command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        program
    }

    /// A program that acts for the user, and so sees all of this process's variables.
    pub fn inheriting(program: impl AsRef<OsStr>, limit: Duration) -> Self {
        Self {
            name: program.as_ref().to_string_lossy().into_owned(),
            command: Command::new(program),
            input: Vec::new(),
            limit,
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.command.args(args);
        self
    }

    /// Sets a variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(name, value)])
    }

    /// Sets variables.
    pub fn envs(&mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> &mut Self {
        self.command.envs(variables);
        self
    }

    /// Unsets a variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.command.env_remove(name);
        self
    }

    /// Sets the folder that it runs in.
    pub fn current_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.command.current_dir(folder);
        self
    }

    /// Sets what it reads on stdin, which is otherwise empty.
    pub fn input(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.input = bytes.into();
        self
    }

    /// Runs it in a process group of its own, which is killed when it ends, at its limit, or when the future is dropped.
    pub async fn output(&mut self) -> Result<Output, Error> {
        self.converse(&self.input.clone()[..], None).await
    }

    /// Like [`output`](Self::output), but gives only its stdout, and only if it succeeds.
    pub async fn run(&mut self) -> Result<Vec<u8>, Error> {
        let Output { status, stdout, stderr } = self.output().await?;
        if status.success() {
            return Ok(stdout);
        }
        let stderr = last_lines(&String::from_utf8_lossy(&stderr), QUOTED_LINES);
        Err(Error::Failed { program: self.name.clone(), status, stderr })
    }

    /// Like [`run`](Self::run), for a program that prints text. The text is trimmed.
    pub async fn text(&mut self) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.run().await?).trim().to_owned())
    }

    /// Like [`run`](Self::run), for code that cannot await.
    pub fn run_blocking(&mut self) -> Result<Vec<u8>, Error> {
        // On a thread of its own, since the caller's may be inside a runtime.
        let ran = std::thread::scope(|scope| {
            let run = || Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.run()));
            scope.spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        ran.map_err(|source| Error::Start { program: self.name.clone(), source })?
    }

    /// Like [`output`](Self::output), for a dialogue: stdin is read from `stream`, and stdout is written to it.
    pub async fn relay(&mut self, stream: tokio::io::DuplexStream) -> Result<Output, Error> {
        let (input, output) = tokio::io::split(stream);
        self.converse(input, Some(output)).await
    }

    /// Runs it as a part of this process: in the same process group, and with the same stdout and stderr.
    /// It is killed at its limit or when the future is dropped, and its children are its own affair.
    pub async fn attached(&mut self) -> Result<ExitStatus, Error> {
        let (name, running) = (self.name.clone(), self.command.stdin(Stdio::null()).kill_on_drop(true).status());
        within(name, self.limit, running).await
    }

    async fn converse(
        &mut self,
        mut input: impl AsyncRead + Unpin,
        output: Option<tokio::io::WriteHalf<tokio::io::DuplexStream>>,
    ) -> Result<Output, Error> {
        let (name, command) = (self.name.clone(), &mut self.command);
        let running = async {
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
            let mut child = command.spawn()?;
            let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
            let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
            let ((mut stdin, mut stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            let feed = async move {
                // A program that stops reading explains itself through its exit status.
                tokio::io::copy(&mut input, &mut stdin).await.ok();
                drop(stdin);
                std::future::pending().await
            };
            // What it has left in the background would keep the pipes open.
            let end = async move { child.wait().await.inspect(|_| drop(group)) };
            let stdout = async move {
                let Some(mut output) = output else { return read_all(stdout).await };
                tokio::io::copy(&mut stdout, &mut output).await?;
                output.shutdown().await.map(|()| Vec::new())
            };
            let (status, stdout, stderr) = tokio::select! {
                never = feed => never,
                ended = async { tokio::try_join!(end, stdout, read_all(stderr)) } => ended?,
            };
            Ok(Output { status, stdout, stderr })
        };
        within(name, self.limit, Box::pin(running)).await
    }
}

async fn within<T>(program: String, limit: Duration, running: impl Future<Output = io::Result<T>>) -> Result<T, Error> {
    match tokio::time::timeout(limit, running).await {
        Ok(ended) => ended.map_err(|source| Error::Start { program, source }),
        Err(_) => Err(Error::TimedOut { program, limit }),
    }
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

async fn read_all(mut pipe: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).await.map(|_| bytes)
}

/// The last `count` lines of `text`.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

#[cfg(test)]
mod tests {
    use tokio::net::unix::pipe;

    use super::*;
    use crate::LIMIT;

    fn shell(script: &str, limit: Duration) -> Program {
        let mut shell = Program::bare("sh", limit);
        shell.args(["-c", script]);
        shell
    }

    #[test]
    fn a_program_that_hangs_is_given_up_on() {
        let hung = shell("sleep 600", Duration::from_millis(1)).run_blocking();
        assert!(matches!(hung, Err(Error::TimedOut { .. })), "{hung:?}");
    }

    #[tokio::test]
    async fn a_bare_program_sees_only_the_path_and_what_it_is_given() {
        let names = Program::bare("env", LIMIT).env("GIVEN", "1").text().await.unwrap();
        let names: Vec<_> = names.lines().filter_map(|line| line.split('=').next()).collect();
        assert_eq!(names, ["GIVEN", "PATH"]);
        assert!(Program::inheriting("env", LIMIT).text().await.unwrap().contains("CARGO_PKG_NAME="));
    }

    #[tokio::test]
    async fn more_than_a_pipe_holds_goes_in_and_comes_out() {
        let bytes = vec![b'x'; 1 << 20];
        assert!(Program::bare("cat", LIMIT).input(&*bytes).run().await.unwrap() == bytes);
    }

    #[tokio::test]
    async fn an_error_quotes_stderr_and_no_argument() {
        let error = shell("echo why >&2; exit 3", LIMIT).arg("hunter2").run().await.unwrap_err();
        assert_eq!(error.to_string(), "sh failed (exit status: 3):\nwhy");
    }

    #[tokio::test]
    async fn what_it_leaves_in_the_background_is_not_waited_for() {
        assert_eq!(shell("sleep 600 & echo done", LIMIT).text().await.unwrap(), "done");
    }

    /// The grandchild holds a named pipe open, so the pipe's end shows that it has died.
    #[tokio::test]
    async fn a_dropped_run_takes_the_programs_children_along() {
        let folder = tempfile::tempdir().unwrap();
        shell("mkfifo alive", LIMIT).current_dir(&folder).run().await.unwrap();
        let path = folder.path().join("alive");
        let mut alive = pipe::OpenOptions::new().open_receiver(&path).unwrap();
        let until_it_runs = pipe::OpenOptions::new().open_sender(&path).unwrap();
        let mut parent = shell("(echo; exec sleep 600) >alive & wait", LIMIT);
        tokio::select! {
            ended = parent.current_dir(&folder).run() => panic!("{ended:?}"),
            started = alive.read_u8() => assert_eq!(started.unwrap(), b'\n'),
        }
        drop(until_it_runs);
        assert!(tokio::time::timeout(LIMIT, read_all(alive)).await.unwrap().unwrap().is_empty());
    }
}

//! Programs that run in the background.
//!
//! All that is known about a daemon is in its folder, so any process can look at it or stop it:
//!
//! - `NAME.log` is its stderr, locked for as long as it or one of its children lives;
//! - `NAME.out` is its stdout since it last started;
//! - `NAME.pid` names its process group.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use kubesync_source::program::{QUOTED_LINES, last_lines};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::files::{self, cannot};

/// Leads the daemon's process group, and kills the group when the program ends or when its stdin closes. Only the
/// owner holds the other end of that pipe, so this works even if the owner gets SIGKILL.
const SUPERVISOR: &str = r#"
kept=$1; shift
exec 3<&0 </dev/null
{ read -r _ <&3; [ -e "$kept" ] || kill -s KILL 0; } &
"$@" 3<&-
echo "$1 exited with status $?" >&2
kill -s KILL 0
"#;

const START_LIMIT: Duration = Duration::from_mins(2);
const STOP_LIMIT: Duration = Duration::from_secs(10);
const PROBE_INTERVAL: Duration = Duration::from_millis(20);

/// A daemon could not be started or stopped.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot start {name}")]
    Start { name: String, source: io::Error },
    #[error("{name} has exited. Its log ends:\n{log}")]
    Exited { name: String, log: String },
    #[error("{name} was not ready after {START_LIMIT:?}. Its log ends:\n{log}")]
    NotReady { name: String, log: String },
    #[error("{name} is still running {STOP_LIMIT:?} after SIGKILL")]
    Survived { name: String },
    #[error(transparent)]
    File(#[from] files::Error),
}

/// A background program, running or not. Get one from [`Entry::daemon`](crate::ledger::Entry::daemon).
#[derive(Debug, Clone)]
pub struct Daemon {
    folder: PathBuf,
    name: String,
}

impl Daemon {
    pub(crate) fn new(folder: &Path, name: &str) -> Self {
        Self { folder: folder.to_owned(), name: name.to_owned() }
    }

    /// Every daemon that was ever started in `folder`.
    pub(crate) fn all_in(folder: &Path) -> Result<Vec<Self>, files::Error> {
        let name = |path: &PathBuf| Some(Self::new(folder, path.file_name()?.to_str()?.strip_suffix(".pid")?));
        Ok(files::list(folder)?.iter().filter_map(name).collect())
    }

    /// Starts the program in the daemon's folder. It ends when `lifeline` closes, unless `kept` exists by then.
    pub(crate) fn start(
        &self,
        program: &Path,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        variables: &[(&str, &str)],
        lifeline: &PipeReader,
        kept: &Path,
    ) -> Result<(), Error> {
        self.stop()?;
        let log = files::lock(&self.file("log"))?;
        let out = File::create(self.file("out")).map_err(cannot("create", &self.file("out")))?;
        let spawn = || {
            Command::new("/bin/sh")
                .args(["-c", SUPERVISOR, "kubesync-supervisor"])
                .args([kept, program])
                .args(args)
                .envs(variables.iter().copied())
                .current_dir(&self.folder)
                .process_group(0)
                .stdin(lifeline.try_clone()?)
                .stdout(out)
                .stderr(log)
                .spawn()
        };
        let mut child = spawn().map_err(|source| Error::Start { name: self.name.clone(), source })?;
        let group = child.id();
        std::thread::spawn(move || child.wait());
        Ok(files::write(&self.file("pid"), group.to_string())?)
    }

    /// Asks `probe` until it has an answer. Fails as soon as the daemon exits.
    pub async fn ready<T, F: Future<Output = Option<T>>>(&self, probe: impl Fn() -> F) -> Result<T, Error> {
        let answer = async {
            let mut ticks = tokio::time::interval(PROBE_INTERVAL);
            ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            while self.is_running() {
                ticks.tick().await;
                if let Some(answer) = probe().await {
                    return Some(answer);
                }
            }
            None
        };
        match tokio::time::timeout(START_LIMIT, answer).await {
            Ok(Some(answer)) => Ok(answer),
            Ok(None) => Err(self.exited()),
            Err(_) => Err(Error::NotReady { name: self.name.clone(), log: self.log_tail(QUOTED_LINES) }),
        }
    }

    /// Does `work`, which needs the daemon. Fails as soon as that exits.
    pub async fn while_running<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.exit() => Err(self.exited()),
            done = work => Ok(done),
        }
    }

    async fn exit(&self) {
        while self.is_running() {
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }

    /// Waits for a program that is meant to end, and fails unless it succeeded. It is then a daemon no more.
    pub(crate) async fn finish(&self) -> Result<(), Error> {
        self.exit().await;
        std::fs::remove_file(self.file("pid")).map_err(cannot("remove", &self.file("pid")))?;
        if self.log_tail(1).ends_with(" exited with status 0") { Ok(()) } else { Err(self.exited()) }
    }

    /// Whether it was started, and not seen to [`finish`](Self::finish).
    pub(crate) fn is_unfinished(&self) -> bool {
        self.file("pid").exists()
    }

    /// Kills the daemon and its children, and waits until they are gone. A stopped daemon is left as it is.
    pub fn stop(&self) -> Result<(), Error> {
        let started = Instant::now();
        if self.is_running()
            && let Some(group) = files::read(&self.file("pid"))?.parse().ok().and_then(Pid::from_raw)
        {
            // The group may end by itself at any moment; the lock tells whether it is gone.
            kill_process_group(group, Signal::KILL).ok();
        }
        while self.is_running() {
            if started.elapsed() > STOP_LIMIT {
                return Err(Error::Survived { name: self.name.clone() });
            }
            std::thread::sleep(PROBE_INTERVAL / 10);
        }
        Ok(())
    }

    /// The name that it was started under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the program is alive.
    pub fn is_running(&self) -> bool {
        files::is_locked(&self.file("log"))
    }

    /// What it has printed on stdout since it last started.
    pub fn stdout(&self) -> String {
        self.text_of("out")
    }

    /// What it has printed on stderr, over all its starts.
    pub fn log(&self) -> String {
        self.text_of("log")
    }

    /// The last `count` lines of its [`log`](Self::log).
    pub fn log_tail(&self, count: usize) -> String {
        last_lines(&self.log(), count)
    }

    fn exited(&self) -> Error {
        Error::Exited { name: self.name.clone(), log: self.log_tail(QUOTED_LINES) }
    }

    fn text_of(&self, extension: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.file(extension)).unwrap_or_default()).into_owned()
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }
}

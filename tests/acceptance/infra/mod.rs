//! Clusters, runs and reports.

mod attach;
pub mod config_sync;
mod existing;
mod install_provider;
pub mod kind;
mod ledger;
mod local_cluster;
mod machines;
mod metrics;
pub mod pods;
mod release;
mod run;
mod signals;
mod test_env;

use std::fs::File;
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use assert_cmd::assert::Assert;
use kubesync_infra::files;
use kubesync_objects::{Apply, Cluster, Connection, Deadline, Object, yaml};
use kubesync_tests::{Sandbox, assert_says};
use quick_junit::{Report, TestCaseStatus};
use rustix::process::{Pid, Signal, kill_process};

/// Long enough for a busy machine. No test relies on reaching it.
const PATIENCE: Duration = Duration::from_mins(2);

/// Steps that sync a ConfigMap.
const SYNC: &str = "
  - commit: { write: { a.yaml: { apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: shop }, data: { colour: blue } } } }
  - synced: {}";
/// A step that fails after [`SYNC`].
const WRONG: &str = "
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: a, namespace: shop }, data: { colour: green } }
    timeout: 1s";
/// A step that outlasts every test.
const HANG: &str = "
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: never, namespace: default } }
    timeout: 10m";

/// A sandbox with these scenarios, each a name and its steps, in `e2e/`.
fn with_scenarios(scenarios: &[(&str, &[&str])]) -> Sandbox {
    let sandbox = Sandbox::default();
    for (name, steps) in scenarios {
        sandbox.write(&format!("e2e/{name}.yaml"), format!("name: {name}\ntags: [{name}]\nsteps:{}\n", steps.concat()));
    }
    sandbox
}

fn kubesync(sandbox: &Sandbox, args: &str) -> Command {
    sandbox.kubesync(args.split_whitespace())
}

/// What the program printed, on stdout and then on stderr.
fn printed(assert: &Assert) -> String {
    let output = assert.get_output();
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// The cases of a JUnit file, as in `set-up passed`.
fn junit(sandbox: &Sandbox, path: &str) -> Vec<String> {
    let report = Report::deserialize_from_str(&sandbox.read(path)).unwrap();
    let describe = |case: &quick_junit::TestCase| {
        let status = match case.status {
            TestCaseStatus::Success { .. } => "passed",
            TestCaseStatus::NonSuccess { .. } => "failed",
            TestCaseStatus::Skipped { .. } => "skipped",
        };
        format!("{} {status}", case.name.as_str())
    };
    report.test_suites[0].test_cases.iter().map(describe).collect()
}

/// Every file beneath a folder.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| if path.is_dir() { files_in(&path) } else { vec![path] };
    files::list(folder).unwrap().into_iter().flat_map(expand).collect()
}

async fn connect(kubeconfig: &Path) -> Cluster {
    Connection::from_file(kubeconfig).open().await.unwrap().within(Deadline::after(PATIENCE))
}

async fn apply(cluster: &Cluster, text: &str) -> Object {
    cluster.apply(&yaml::objects(text).unwrap()[0].content, Apply::by("test")).await.unwrap()
}

/// A running `kubesync`, killed if the test ends first.
struct Background {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Background {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// Reads its output up to the line that reports `verdict` for `case`.
    fn until(mut self, verdict: &str, case: &str) -> Self {
        let mut lines = self.lines.by_ref().map(Result::unwrap).inspect(|line| println!("{line}"));
        assert!(
            lines.any(|line| line.split_whitespace().take(2).eq([verdict, case])),
            "it never said {verdict} {case}"
        );
        self
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn exit_code(mut self) -> Option<i32> {
        self.lines.by_ref().for_each(|line| println!("{}", line.unwrap()));
        self.child.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// The daemons in a sandbox. Each holds a lock on its log while it lives, even once the file is deleted.
struct Daemons(Vec<File>);

impl Daemons {
    fn of(sandbox: &Sandbox) -> Self {
        let paths = sandbox.entries().into_iter().flat_map(|entry| files::list(&entry.folder).unwrap());
        let logs = paths.filter(|path| path.extension().is_some_and(|it| it == "log"));
        Self(logs.map(|log| File::open(log).unwrap()).collect())
    }

    fn running(&self) -> usize {
        self.0.iter().filter(|log| log.try_lock_shared().is_err()).count()
    }

    fn await_exit(self) {
        let (exited, waiter) = std::sync::mpsc::channel();
        std::thread::spawn(move || exited.send(self.0.iter().try_for_each(File::lock_shared)));
        waiter.recv_timeout(PATIENCE).unwrap().unwrap();
    }
}

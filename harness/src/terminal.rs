//! All that the program prints, kept clear of its progress bars.

use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish};

/// The bars on stderr. Whatever prints while they may be there goes through [`MultiProgress::suspend`].
pub static PROGRESS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Why a line could not be printed, such as a full disk.
pub static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

/// Prints a line on stdout. A failure must not stop a clean-up, and a reader that has gone away, as `head` does, is none.
pub fn say(line: impl std::fmt::Display) {
    if let Err(error) = PROGRESS.suspend(|| writeln!(io::stdout(), "{line}"))
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        LOST_OUTPUT.set(error).ok();
    }
}

/// Shows `activity` on a terminal until the spinner is dropped.
pub fn spinner(activity: &str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(activity.to_owned()).with_finish(ProgressFinish::AndClear);
    let spinner = PROGRESS.add(spinner);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// The shell command that points kubectl at a kubeconfig.
pub fn export_kubeconfig(path: &std::path::Path) -> String {
    format!("export KUBECONFIG='{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

/// Stderr, with the progress bars moved out of the way.
pub struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        PROGRESS.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

//! Exit codes, and which errors are the user's.

/// How the program ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// All went well.
    Passed = 0,
    /// A scenario failed.
    Failed = 1,
    /// Bad usage, a bad scenario file, or no scenario selected.
    Usage = 2,
    /// The infrastructure failed.
    Infrastructure = 3,
}

/// Marks an error as the user's to mend. Any other error ends the program with [`Exit::Infrastructure`].
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Usage(anyhow::Error);

/// Wraps `error` in [`Usage`].
pub fn usage(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Usage(error.into()).into()
}

//! Tells the resources that write to one object apart.

use std::{fmt, sync::LazyLock};

use serde::{Deserialize, Serialize};

/// A provider never learns a resource's address, so each create marks its work with a fresh nonce.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nonce(String);

static PROCESS: LazyLock<String> = LazyLock::new(|| format!("{:012x}-", fastrand::u64(..1 << 48)));

impl Nonce {
    /// One that nobody has used.
    pub fn fresh() -> Self {
        Self(format!("{}{:012x}", *PROCESS, fastrand::u64(..1 << 48)))
    }

    /// Whether this process made it. Its work then belongs to a live resource, not to an apply that was killed.
    pub fn is_from_this_run(&self) -> bool {
        self.0.starts_with(&*PROCESS)
    }
}

impl From<&str> for Nonce {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Nonce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

//! The machines that programs are published for.

use std::fmt;
use std::str::FromStr;

/// An operating system and a processor, by Go's names, which all these makers use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Platform {
    /// `linux` or `darwin`.
    pub os: &'static str,
    /// `amd64` or `arm64`.
    pub arch: &'static str,
}

impl Platform {
    /// Those that kubesync is released for.
    pub const ALL: [Self; 4] = [
        Self { os: "linux", arch: "amd64" },
        Self { os: "linux", arch: "arm64" },
        Self { os: "darwin", arch: "amd64" },
        Self { os: "darwin", arch: "arm64" },
    ];

    /// The one that this program was built for.
    pub const HOST: Self = Self {
        os: if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS },
        arch: match std::env::consts::ARCH.as_bytes() {
            b"x86_64" => "amd64",
            b"aarch64" => "arm64",
            _ => std::env::consts::ARCH,
        },
    };
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.os, self.arch)
    }
}

/// The text names no [`Platform`].
#[derive(Debug, thiserror::Error)]
#[error("the platforms are {}", Platform::ALL.map(|platform| platform.to_string()).join(", "))]
pub struct UnknownPlatform;

impl FromStr for Platform {
    type Err = UnknownPlatform;

    fn from_str(name: &str) -> Result<Self, UnknownPlatform> {
        Self::ALL.into_iter().find(|platform| platform.to_string() == name).ok_or(UnknownPlatform)
    }
}

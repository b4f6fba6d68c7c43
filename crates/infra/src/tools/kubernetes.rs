//! Versions of Kubernetes, and which release stands for each.

use std::fmt;
use std::str::FromStr;

/// What is pinned for one minor version. No publisher has every patch release, so each has its own.
struct Series {
    minor: u32,
    /// That of conda-forge and of dl.k8s.io.
    patch: u32,
    /// That of controller-tools' envtest archives.
    envtest: u32,
    /// The tag and the digest of kind's node image. A tag alone may be pushed again for a later kind.
    node: &'static str,
}

#[rustfmt::skip]
const SERIES: [Series; 8] = [
    Series { minor: 29, patch: 4, envtest: 4, node: "v1.29.14@sha256:8703bd94ee24e51b778d5556ae310c6c0fa67d761fae6379c8e0bb480e6fea29" },
    Series { minor: 30, patch: 3, envtest: 3, node: "v1.30.13@sha256:397209b3d947d154f6641f2d0ce8d473732bd91c87d9575ade99049aa33cd648" },
    Series { minor: 31, patch: 4, envtest: 0, node: "v1.31.14@sha256:6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b" },
    Series { minor: 32, patch: 3, envtest: 0, node: "v1.32.11@sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8" },
    Series { minor: 33, patch: 4, envtest: 0, node: "v1.33.12@sha256:3f5c8443c620245e4d355cfe09e96a91ead32ceaa569d3f1ca9edf0cb2fe2ff4" },
    Series { minor: 34, patch: 3, envtest: 1, node: "v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48" },
    Series { minor: 35, patch: 0, envtest: 0, node: "v1.35.0@sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f" },
    Series { minor: 36, patch: 2, envtest: 2, node: "v1.36.1@sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5" },
];
const OLDEST: u32 = SERIES[0].minor;
const NEWEST: u32 = SERIES[SERIES.len() - 1].minor;
/// The last that conda-forge has.
const LAST_PACKAGED: u32 = 34;

/// A version of Kubernetes that a cluster can be asked to have: `1.32`, or exactly `1.32.3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kubernetes {
    minor: u32,
    /// Without it, `minor` is one of [`SERIES`].
    patch: Option<u32>,
}

/// The text names no version that a cluster can have.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidVersion {
    /// It is not two or three numbers.
    #[error("a version of Kubernetes looks like 1.32 or 1.32.3")]
    Malformed,
    /// It is from before the oldest series.
    #[error("the oldest version of Kubernetes that kubesync starts is 1.{OLDEST}")]
    TooOld,
    /// It is what HCL and YAML make of the number 1.30.
    #[error("1.{0} is too old; if you mean 1.{0}0, put it in quotes")]
    LostZero(u32),
    /// It is from after the newest series, and has no patch number.
    #[error("kubesync knows the releases of 1.{OLDEST} to 1.{NEWEST}; give a later one in full, as in 1.{0}.0")]
    TooNew(u32),
}

impl Kubernetes {
    /// Whether a program or a server that reports this, such as `v1.32.3+abc`, will do.
    pub fn is_met_by(self, reported: &str) -> bool {
        let wanted = format!("v{self}");
        reported.strip_prefix(&wanted).is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
    }

    /// The release to get from conda-forge or from dl.k8s.io.
    pub(super) fn release(self) -> String {
        self.full(|series| series.patch)
    }

    /// The release to get from controller-tools.
    pub(super) fn envtest(self) -> String {
        self.full(|series| series.envtest)
    }

    /// Whether it is worth asking conda-forge for.
    pub(super) fn is_packaged(self) -> bool {
        self.minor <= LAST_PACKAGED
    }

    /// kind's node image.
    pub(crate) fn node_image(self) -> String {
        match self.series().filter(|series| self.is_met_by(series.node)) {
            Some(series) => format!("kindest/node:{}", series.node),
            None => format!("kindest/node:v{self}"),
        }
    }

    fn series(self) -> Option<&'static Series> {
        SERIES.iter().find(|series| series.minor == self.minor)
    }

    fn full(self, pinned: fn(&Series) -> u32) -> String {
        Self { patch: self.patch.or(self.series().map(pinned)), ..self }.to_string()
    }
}

impl Default for Kubernetes {
    fn default() -> Self {
        Self { minor: 34, patch: None }
    }
}

impl FromStr for Kubernetes {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let numbers =
            text.strip_prefix('v').unwrap_or(text).split('.').map(str::parse).collect::<Result<Vec<u32>, _>>();
        match numbers.as_deref() {
            Ok(&[1, minor @ 3..10]) => Err(InvalidVersion::LostZero(minor)),
            Ok([1, ..OLDEST] | [1, ..OLDEST, _]) => Err(InvalidVersion::TooOld),
            Ok(&[1, minor]) if minor > NEWEST => Err(InvalidVersion::TooNew(minor)),
            Ok(&[1, minor]) => Ok(Self { minor, patch: None }),
            Ok(&[1, minor, patch]) => Ok(Self { minor, patch: Some(patch) }),
            _ => Err(InvalidVersion::Malformed),
        }
    }
}

impl fmt::Display for Kubernetes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

#[cfg(test)]
pub(super) fn every_series() -> impl Iterator<Item = Kubernetes> {
    SERIES.iter().map(|series| Kubernetes { minor: series.minor, patch: None })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", InvalidVersion::Malformed)]
    #[case("latest", InvalidVersion::Malformed)]
    #[case("2.30", InvalidVersion::Malformed)]
    #[case("1.30.", InvalidVersion::Malformed)]
    #[case("1.30.3-gke.1", InvalidVersion::Malformed)]
    #[case("1.99999999999", InvalidVersion::Malformed)]
    #[case("1.28", InvalidVersion::TooOld)]
    #[case("1.28.15", InvalidVersion::TooOld)]
    #[case("1.3", InvalidVersion::LostZero(3))]
    #[case("1.99", InvalidVersion::TooNew(99))]
    fn what_is_no_version_is_refused(#[case] text: &str, #[case] error: InvalidVersion) {
        assert_eq!(text.parse::<Kubernetes>(), Err(error));
    }

    #[rstest]
    #[case("1.31", "1.31.4", "1.31.0", "kindest/node:v1.31.14@")]
    #[case("v1.34.3", "1.34.3", "1.34.3", "kindest/node:v1.34.3@")]
    #[case("1.31.1", "1.31.1", "1.31.1", "kindest/node:v1.31.1")]
    #[case("1.99.0", "1.99.0", "1.99.0", "kindest/node:v1.99.0")]
    fn a_patch_number_holds_for_every_publisher(
        #[case] text: &str,
        #[case] release: &str,
        #[case] envtest: &str,
        #[case] image: &str,
    ) {
        let version: Kubernetes = text.parse().unwrap();
        assert_eq!([version.release(), version.envtest()], [release, envtest]);
        assert_eq!(version.node_image().split("sha256").next(), Some(image));
    }

    #[rstest]
    #[case("1.30", "v1.30.3", true)]
    #[case("1.30", "v1.34.3", false)]
    #[case("1.30.1", "v1.30.1+abc", true)]
    #[case("1.30.1", "v1.30.13", false)]
    fn a_version_is_met_by_whole_numbers(#[case] wanted: Kubernetes, #[case] reported: &str, #[case] met: bool) {
        assert_eq!(wanted.is_met_by(reported), met);
    }
}

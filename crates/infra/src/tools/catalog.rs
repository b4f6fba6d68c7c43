//! The programs that kubesync runs, their pinned versions, and where their makers publish them.

use std::fmt;
use std::str::FromStr;

const KUBERNETES: &str = "1.34.3";

/// A program that kubesync can find or install.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tool {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    Kubectl,
    Kind,
    Kustomize,
    Terraform,
    Tofu,
}

/// A conda-forge package.
pub(super) struct Package {
    pub name: &'static str,
    pub version: &'static str,
}

/// An operating system and a processor, by Go's names, which all these makers use.
#[derive(Debug, Clone, Copy)]
pub struct Platform {
    /// `linux` or `darwin`.
    pub os: &'static str,
    /// `amd64` or `arm64`.
    pub arch: &'static str,
}

/// A file that a program's makers publish.
pub(super) struct Release {
    /// The folder's URL, without `https://`.
    pub folder: String,
    /// The program itself, or a `.zip` or `.tar.gz` that holds it.
    pub file: String,
    /// The file beside it that has its SHA-256.
    pub checksums: String,
}

impl Tool {
    /// Every tool.
    pub const ALL: [Self; 8] = [
        Self::Etcd,
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::Kubectl,
        Self::Kind,
        Self::Kustomize,
        Self::Terraform,
        Self::Tofu,
    ];

    /// The program's file name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Kind => "kind",
            Self::Kustomize => "kustomize",
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
        }
    }

    /// The version that is fetched from its makers.
    pub(super) fn version(self) -> &'static str {
        match self {
            Self::Etcd => "3.5.16",
            Self::KubeApiserver | Self::KubeControllerManager | Self::Kubectl => KUBERNETES,
            Self::Kind => "0.27.0",
            Self::Kustomize => "5.8.1",
            Self::Terraform => "1.15.5",
            Self::Tofu => "1.11.5",
        }
    }

    pub(super) fn package(self) -> Option<Package> {
        let version = self.version();
        let (name, version) = match self {
            Self::Etcd => ("etcd", "3.4.16"),
            Self::KubeApiserver | Self::KubeControllerManager => ("kubernetes-server", version),
            Self::Kubectl => ("kubernetes-client", version),
            Self::Kind => return None,
            Self::Kustomize | Self::Terraform => (self.name(), version),
            Self::Tofu => ("opentofu", version),
        };
        Some(Package { name, version })
    }

    pub(super) fn release(self, Platform { os, arch }: Platform) -> Option<Release> {
        let (name, version) = (self.name(), self.version());
        let on_github =
            |repository, tag_prefix| format!("github.com/{repository}/releases/download/{tag_prefix}v{version}");
        let hashicorp_style =
            |folder| (folder, format!("{name}_{version}_{os}_{arch}.zip"), format!("{name}_{version}_SHA256SUMS"));
        let (folder, file, checksums) = match self {
            Self::KubeApiserver | Self::KubeControllerManager if os != "linux" => return None,
            Self::KubeApiserver | Self::KubeControllerManager | Self::Kubectl => {
                (format!("dl.k8s.io/release/v{version}/bin/{os}/{arch}"), name.to_owned(), format!("{name}.sha256"))
            }
            Self::Etcd => {
                let archive = if os == "linux" { "tar.gz" } else { "zip" };
                (on_github("etcd-io/etcd", ""), format!("etcd-v{version}-{os}-{arch}.{archive}"), "SHA256SUMS".into())
            }
            Self::Kind => {
                let file = format!("kind-{os}-{arch}");
                (on_github("kubernetes-sigs/kind", ""), file.clone(), format!("{file}.sha256sum"))
            }
            Self::Kustomize => (
                on_github("kubernetes-sigs/kustomize", "kustomize%2F"),
                format!("kustomize_v{version}_{os}_{arch}.tar.gz"),
                "checksums.txt".into(),
            ),
            Self::Terraform => hashicorp_style(format!("releases.hashicorp.com/terraform/{version}")),
            Self::Tofu => hashicorp_style(on_github("opentofu/opentofu", "")),
        };
        Some(Release { folder, file, checksums })
    }
}

impl Platform {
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

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The text names no [`Tool`].
#[derive(Debug, thiserror::Error)]
#[error("the tools are {}", Tool::ALL.map(Tool::name).join(", "))]
pub struct UnknownTool;

impl FromStr for Tool {
    type Err = UnknownTool;

    fn from_str(name: &str) -> Result<Self, UnknownTool> {
        Self::ALL.into_iter().find(|tool| tool.name() == name).ok_or(UnknownTool)
    }
}

//! The programs that kubesync runs, their pinned versions, and the routes by which each can be had.

use std::fmt;
use std::str::FromStr;

use super::{Kubernetes, Platform};

/// The envtest archive whose etcd is of the same series as the one from etcd's makers.
const ENVTEST_WITH_ETCD: &str = "1.30.3";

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
    Helm,
    Terraform,
    Tofu,
}

/// One way to get a program.
#[derive(Debug)]
pub(super) struct Route {
    /// The folder of the cache that it is installed in.
    pub home: String,
    pub source: Source,
}

#[derive(Debug)]
pub(super) enum Source {
    /// A conda-forge package, as `NAME=VERSION`.
    Conda(String),
    Download(Release),
}

/// A published file.
#[derive(Debug)]
pub(super) struct Release {
    /// The folder's URL, without `https://`.
    pub folder: String,
    /// The program itself, or a `.zip` or `.tar.gz` that holds it.
    pub file: String,
    /// The file beside it that has its SHA-256 or SHA-512.
    pub checksums: String,
}

impl Tool {
    /// Every tool.
    pub const ALL: [Self; 9] = [
        Self::Etcd,
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::Kubectl,
        Self::Kind,
        Self::Kustomize,
        Self::Helm,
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
            Self::Helm => "helm",
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
        }
    }

    /// Whether it is a part of the control plane, which has the version that a cluster is asked for.
    pub(super) fn is_of_kubernetes(self) -> bool {
        matches!(self, Self::KubeApiserver | Self::KubeControllerManager)
    }

    /// The ways to get it, in the order in which they are tried.
    pub(super) fn routes(self, platform: Platform, kubernetes: Kubernetes) -> Vec<Route> {
        let kubernetes = if self.is_of_kubernetes() { kubernetes } else { Kubernetes::default() };
        let version = match self {
            Self::Etcd => "3.5.16",
            Self::KubeApiserver | Self::KubeControllerManager | Self::Kubectl => &kubernetes.release(),
            Self::Kind => "0.32.0",
            Self::Kustomize => "5.8.1",
            // Config Sync renders with Helm 3, whose templates and flags differ from those of Helm 4.
            Self::Helm => "3.19.0",
            Self::Terraform => "1.15.5",
            Self::Tofu => "1.11.5",
        };
        let package = self.package(platform, version).filter(|_| kubernetes.is_packaged());
        [package, self.release(platform, version), self.envtest(platform, kubernetes)].into_iter().flatten().collect()
    }

    fn package(self, Platform { os, arch }: Platform, version: &str) -> Option<Route> {
        let has_kubernetes = matches!((os, arch), ("linux", "amd64") | ("darwin", "arm64"));
        let (name, version) = match self {
            Self::Etcd if arch == "amd64" => ("etcd", "3.4.16"),
            Self::KubeApiserver | Self::KubeControllerManager if has_kubernetes => ("kubernetes-server", version),
            Self::Kubectl if has_kubernetes => ("kubernetes-client", version),
            Self::Kustomize | Self::Terraform => (self.name(), version),
            Self::Helm => ("kubernetes-helm", version),
            Self::Tofu => ("opentofu", version),
            Self::Etcd | Self::KubeApiserver | Self::KubeControllerManager | Self::Kubectl | Self::Kind => return None,
        };
        Some(Route { home: format!("{name}-{version}"), source: Source::Conda(format!("{name}={version}")) })
    }

    fn release(self, Platform { os, arch }: Platform, version: &str) -> Option<Route> {
        let name = self.name();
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
            Self::Helm => {
                let file = format!("helm-v{version}-{os}-{arch}.tar.gz");
                ("get.helm.sh".into(), file.clone(), format!("{file}.sha256sum"))
            }
            Self::Terraform => hashicorp_style(format!("releases.hashicorp.com/terraform/{version}")),
            Self::Tofu => hashicorp_style(on_github("opentofu/opentofu", "")),
        };
        Some(Route { home: format!("{name}-{version}"), source: Source::Download(Release { folder, file, checksums }) })
    }

    /// controller-tools builds the API server for macOS, which Kubernetes itself does not.
    fn envtest(self, Platform { os, arch }: Platform, kubernetes: Kubernetes) -> Option<Route> {
        let version = match self {
            Self::Etcd => ENVTEST_WITH_ETCD.to_owned(),
            Self::KubeApiserver | Self::Kubectl => kubernetes.envtest(),
            Self::KubeControllerManager | Self::Kind | Self::Kustomize | Self::Helm | Self::Terraform | Self::Tofu => {
                return None;
            }
        };
        let folder = format!("github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v{version}");
        let file = format!("envtest-v{version}-{os}-{arch}.tar.gz");
        let release = Release { folder, checksums: format!("{file}.sha512"), file };
        Some(Route { home: format!("{self}-envtest-{version}"), source: Source::Download(release) })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conda(package) => write!(f, "conda-forge's {package}"),
            Self::Download(Release { folder, file, .. }) => write!(f, "{folder}/{file}"),
        }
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

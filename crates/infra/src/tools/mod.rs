//! Finds the programs that kubesync runs, and installs those that are missing.

mod catalog;
mod kubernetes;
mod platform;
mod release;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish};
use kubesync_source::{Program, Renderer, Toolbox, program};

use self::catalog::{Route, Source};
pub use self::catalog::{Tool, UnknownTool};
pub use self::kubernetes::{InvalidVersion, Kubernetes};
pub use self::platform::{Platform, UnknownPlatform};
pub use self::release::Error as ReleaseError;
use crate::blocking;
use crate::files::{self, cannot};

/// How long a program may take to print its version.
const VERSION_LIMIT: Duration = Duration::from_secs(30);
/// How long conda may take to install one.
const INSTALL_LIMIT: Duration = Duration::from_mins(30);

/// A program is missing and could not be installed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "cannot install {tool}; put it in the folder that KUBESYNC_TOOLS names, or mend one of these routes:{}",
        failures.iter().map(ToString::to_string).collect::<String>()
    )]
    Install { tool: Tool, failures: Vec<Failure> },
    #[error("nobody publishes that version of {tool} for {platform}; put it in the folder that KUBESYNC_TOOLS names")]
    NoRoute { tool: Tool, platform: Platform },
    #[error("KUBESYNC_PLATFORM is not valid")]
    Platform(#[from] UnknownPlatform),
    #[error("{0} is neither beside this program nor on PATH")]
    NoCompanion(&'static str),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// Why one route did not give a program.
#[derive(Debug)]
pub struct Failure {
    route: String,
    cause: RouteError,
}

#[derive(Debug, thiserror::Error)]
enum RouteError {
    #[error("none of micromamba, mamba and conda is on PATH")]
    NoConda,
    #[error(transparent)]
    Conda(#[from] program::Error),
    #[error("the program is not in that package")]
    NotInPackage,
    #[error(transparent)]
    Release(#[from] ReleaseError),
    #[error(transparent)]
    File(#[from] files::Error),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n- {}", self.route)?;
        successors(Some(&self.cause as &dyn std::error::Error), |cause| cause.source())
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}

/// Where programs are looked for: the folders that the user named, then the cache, then `PATH`.
#[derive(Debug, Clone)]
pub struct Tools {
    named: Vec<PathBuf>,
    cache: PathBuf,
    path: OsString,
    /// What stands for `https:/` in a release's URL.
    mirror: Option<String>,
    pins: &'static str,
    platform: Platform,
    /// Without it, any version that is already there will do.
    kubernetes: Option<Kubernetes>,
    progress: MultiProgress,
}

impl Tools {
    /// Reads `KUBESYNC_TOOLS`, `KUBEBUILDER_ASSETS`, `KUBESYNC_CACHE`, `KUBESYNC_MIRROR`, `KUBESYNC_PLATFORM` and `PATH`.
    pub fn from_env() -> Result<Self, Error> {
        let lists = ["KUBESYNC_TOOLS", "KUBEBUILDER_ASSETS"].into_iter().filter_map(env::var_os);
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Ok(Self {
            named: lists.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>()).collect(),
            cache: files::user_dir("KUBESYNC_CACHE", "XDG_CACHE_HOME", ".cache")?.join("tools"),
            path: env::var_os("PATH").unwrap_or_default(),
            mirror: variable("KUBESYNC_MIRROR"),
            pins: release::PINS,
            platform: variable("KUBESYNC_PLATFORM").map_or(Ok(Platform::HOST), |name| name.parse())?,
            kubernetes: None,
            progress: MultiProgress::with_draw_target(ProgressDrawTarget::hidden()),
        })
    }

    /// Shows installations among these bars. Without this call nothing is drawn.
    pub fn with_progress(self, progress: MultiProgress) -> Self {
        Self { progress, ..self }
    }

    /// Finds and installs that version of the control plane, and no other. Clusters that are started with it have it.
    pub fn with_kubernetes(self, kubernetes: Option<Kubernetes>) -> Self {
        Self { kubernetes, ..self }
    }

    /// The version of Kubernetes that was asked for.
    pub fn kubernetes(&self) -> Option<Kubernetes> {
        self.kubernetes
    }

    /// Where programs are installed.
    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// The program's absolute path, if it is there.
    pub fn find(&self, tool: Tool) -> Option<PathBuf> {
        let fits = |program: &PathBuf| {
            self.kubernetes.filter(|_| tool.is_of_kubernetes()).is_none_or(|wanted| has_version(program, wanted))
        };
        let is_usable = |program: &PathBuf| tool != Tool::Helm || is_helm_3(program);
        let cached = self.routes(tool).into_iter().map(|route| self.cache.join(route.home).join("bin"));
        (all_in(self.named.iter().cloned(), tool.name()).find(fits))
            .or_else(|| all_in(cached, tool.name()).next())
            .or_else(|| all_in(env::split_paths(&self.path), tool.name()).filter(is_usable).find(fits))
    }

    /// Whether the program is there, or there is a route to try.
    pub fn can_get(&self, tool: Tool) -> bool {
        let is_open = |route: &Route| !matches!(route.source, Source::Conda(_)) || self.conda().is_some();
        self.routes(tool).iter().any(is_open) || self.find(tool).is_some()
    }

    /// The program's absolute path, after installing it if it is missing.
    pub async fn require(&self, tool: Tool) -> Result<PathBuf, Error> {
        if let Some(program) = self.find(tool) {
            return Ok(program);
        }
        files::create_dir(&self.cache)?;
        let lock = self.cache.join("install.lock");
        let _turn = blocking(move || files::lock(&lock)).await?;
        // Whoever had the turn before may have installed it.
        if let Some(program) = self.find(tool) {
            return Ok(program);
        }
        let mut failures = Vec::new();
        for route in self.routes(tool) {
            match self.install(tool, &route).await {
                Ok(program) => return Ok(program),
                Err(cause) => failures.push(Failure { route: route.source.to_string(), cause }),
            }
        }
        let platform = self.platform;
        Err(if failures.is_empty() { Error::NoRoute { tool, platform } } else { Error::Install { tool, failures } })
    }

    /// The conda client that installations would use.
    pub fn conda(&self) -> Option<PathBuf> {
        ["micromamba", "mamba", "conda"].into_iter().find_map(|name| all_in(env::split_paths(&self.path), name).next())
    }

    fn routes(&self, tool: Tool) -> Vec<Route> {
        tool.routes(self.platform, self.kubernetes.unwrap_or_default())
    }

    /// Installs beside the final folder and then renames, so that the cache never holds half a program.
    async fn install(&self, tool: Tool, route: &Route) -> Result<PathBuf, RouteError> {
        let scratch = tempfile::tempdir_in(&self.cache).map_err(cannot("write in", &self.cache))?;
        let (draft, home) = (scratch.path().join("draft"), self.cache.join(&route.home));
        let program = Path::new("bin").join(tool.name());
        let bar = ProgressBar::new_spinner().with_message(format!("installing {tool}"));
        let bar = self.progress.add(bar.with_finish(ProgressFinish::AndClear));
        bar.enable_steady_tick(Duration::from_millis(100));
        let announce = || tracing::info!("installing {tool} from {}", route.source);
        match &route.source {
            Source::Conda(package) => {
                let mut create = Program::inheriting(self.conda().ok_or(RouteError::NoConda)?, INSTALL_LIMIT);
                announce();
                create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
                create.arg("--prefix").arg(&draft).arg(package).text().await?;
                which::which(draft.join(&program)).map_err(|_| RouteError::NotInPackage)?;
            }
            Source::Download(release) => {
                announce();
                files::create_dir(&draft.join("bin"))?;
                release::install(release, self.mirror.as_deref(), self.pins, &draft.join(&program), &bar).await?;
            }
        }
        if home.exists() {
            std::fs::remove_dir_all(&home).map_err(cannot("replace the damaged", &home))?;
        }
        std::fs::rename(&draft, &home).map_err(cannot("create", &home))?;
        Ok(home.join(program))
    }
}

#[async_trait::async_trait]
impl Toolbox for Tools {
    async fn locate(&self, renderer: Renderer) -> std::io::Result<PathBuf> {
        let tool = match renderer {
            Renderer::Helm => Tool::Helm,
            Renderer::Kustomize => Tool::Kustomize,
        };
        self.require(tool).await.map_err(std::io::Error::other)
    }
}

/// The programs of the control plane print `Kubernetes v1.34.3`.
fn has_version(program: &Path, wanted: Kubernetes) -> bool {
    let printed = Program::inheriting(program, VERSION_LIMIT).arg("--version").run_blocking();
    printed.is_ok_and(|printed| String::from_utf8_lossy(&printed).split_whitespace().any(|word| wanted.is_met_by(word)))
}

/// Helm 4 has other flags, and renders some charts otherwise.
fn is_helm_3(program: &Path) -> bool {
    let printed = Program::inheriting(program, VERSION_LIMIT).args(["version", "--short"]).run_blocking();
    printed.is_ok_and(|printed| printed.starts_with(b"v3."))
}

/// Another of kubesync's own programs: the one beside this program, else the one on `PATH`.
pub fn companion(name: &'static str) -> Result<PathBuf, Error> {
    let beside = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    // In the registry's archive, the provider's name has its version.
    let versioned = format!("{name}_v{}", env!("CARGO_PKG_VERSION"));
    let found = all_in(beside.clone().into_iter(), &versioned).next();
    found
        .or_else(|| all_in(beside.into_iter().chain(env::split_paths(&path)), name).next())
        .ok_or(Error::NoCompanion(name))
}

fn all_in(folders: impl Iterator<Item = PathBuf>, name: &str) -> impl Iterator<Item = PathBuf> {
    folders
        .filter_map(|folder| std::path::absolute(folder).ok())
        .filter_map(move |folder| which::which(folder.join(name)).ok())
}

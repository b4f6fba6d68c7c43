//! Finds the programs that kubesync runs, and installs those that are missing.

mod catalog;
mod release;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
use tokio::process::Command;

use self::catalog::Package;
pub use self::catalog::{Platform, Tool, UnknownTool};
pub use self::release::Error as ReleaseError;
use crate::files::{self, cannot};
use crate::{blocking, command};

/// A program is missing and could not be installed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot install {tool} from conda-forge; or put it in the folder that KUBESYNC_TOOLS names")]
    Conda { tool: Tool, source: command::Error },
    #[error("cannot install {tool} from its release; or put it in the folder that KUBESYNC_TOOLS names")]
    Release { tool: Tool, source: ReleaseError },
    #[error("the makers of {0} publish no build for {host}; put micromamba on PATH to install it", host = Platform::HOST)]
    NoRelease(Tool),
    #[error("{tool} is not among what was installed in {}", folder.display())]
    NotInPackage { tool: Tool, folder: PathBuf },
    #[error("{0} is neither beside this program nor on PATH")]
    NoCompanion(&'static str),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// Where programs are looked for: the folders that the user named, then the cache, then `PATH`.
#[derive(Debug, Clone)]
pub struct Tools {
    named: Vec<PathBuf>,
    cache: PathBuf,
    path: OsString,
    /// What stands for `https:/` in a release's URL.
    mirror: Option<String>,
    progress: MultiProgress,
}

impl Tools {
    /// Reads `KUBESYNC_TOOLS`, `KUBEBUILDER_ASSETS`, `KUBESYNC_CACHE`, `KUBESYNC_MIRROR` and `PATH`.
    pub fn from_env() -> Result<Self, Error> {
        let lists = ["KUBESYNC_TOOLS", "KUBEBUILDER_ASSETS"].into_iter().filter_map(env::var_os);
        Ok(Self {
            named: lists.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>()).collect(),
            cache: files::user_dir("KUBESYNC_CACHE", "XDG_CACHE_HOME", ".cache")?.join("tools"),
            path: env::var_os("PATH").unwrap_or_default(),
            mirror: env::var("KUBESYNC_MIRROR").ok().filter(|mirror| !mirror.is_empty()),
            progress: MultiProgress::with_draw_target(ProgressDrawTarget::hidden()),
        })
    }

    /// Shows installations among these bars. Without this call nothing is drawn.
    pub fn with_progress(self, progress: MultiProgress) -> Self {
        Self { progress, ..self }
    }

    /// Where programs are installed.
    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// The program's absolute path, if it is there.
    pub fn find(&self, tool: Tool) -> Option<PathBuf> {
        let cached = tool.package().map(|package| self.package_home(&package)).into_iter();
        let cached = cached.chain([self.release_home(tool)]).map(|home| home.join("bin"));
        find_in(self.named.iter().cloned().chain(cached).chain(env::split_paths(&self.path)), tool.name())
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
        let folder = self.install(tool).await?;
        self.find(tool).ok_or(Error::NotInPackage { tool, folder })
    }

    /// The conda client that installations would use.
    pub fn conda(&self) -> Option<PathBuf> {
        ["micromamba", "mamba", "conda"].into_iter().find_map(|name| find_in(env::split_paths(&self.path), name))
    }

    /// Installs beside the final folder and then renames, so that the cache never holds half a program.
    async fn install(&self, tool: Tool) -> Result<PathBuf, Error> {
        let scratch = tempfile::tempdir_in(&self.cache).map_err(cannot("write in", &self.cache))?;
        let draft = scratch.path().join("draft");
        let bar = self.progress.add(ProgressBar::new_spinner().with_message(format!("installing {tool}")));
        bar.enable_steady_tick(Duration::from_millis(100));
        let home = if let Some((conda, package)) = self.conda().zip(tool.package()) {
            tracing::info!("installing {} {} from conda-forge", package.name, package.version);
            let mut create = Command::new(conda);
            create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
            create.arg(&draft).arg(format!("{}={}", package.name, package.version));
            command::text(&mut create).await.map_err(|source| Error::Conda { tool, source })?;
            self.package_home(&package)
        } else {
            let release = tool.release(Platform::HOST).ok_or(Error::NoRelease(tool))?;
            tracing::info!("downloading {tool} {}", tool.version());
            let program = draft.join("bin").join(tool.name());
            files::create_dir(&draft.join("bin"))?;
            let installed = release::install(&release, self.mirror.as_deref(), &program, &bar).await;
            installed.map_err(|source| Error::Release { tool, source })?;
            self.release_home(tool)
        };
        bar.finish_and_clear();
        if home.exists() {
            std::fs::remove_dir_all(&home).map_err(cannot("replace the damaged", &home))?;
        }
        std::fs::rename(&draft, &home).map_err(cannot("create", &home))?;
        Ok(home)
    }

    fn package_home(&self, package: &Package) -> PathBuf {
        self.cache.join(format!("{}-{}", package.name, package.version))
    }

    fn release_home(&self, tool: Tool) -> PathBuf {
        self.cache.join(format!("{tool}-{}", tool.version()))
    }
}

/// Another of kubesync's own programs: the one beside this program, else the one on `PATH`.
pub fn companion(name: &'static str) -> Result<PathBuf, Error> {
    let beside = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    // In the registry's archive, the provider's name has its version.
    find_in(beside.clone().into_iter(), &format!("{name}_v{}", env!("CARGO_PKG_VERSION")))
        .or_else(|| find_in(beside.into_iter().chain(env::split_paths(&path)), name))
        .ok_or(Error::NoCompanion(name))
}

fn find_in(folders: impl Iterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    folders
        .filter_map(|folder| std::path::absolute(folder).ok())
        .find_map(|folder| which::which(folder.join(name)).ok())
}

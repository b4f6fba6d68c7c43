//! Runs Kustomize as Config Sync does: charts are inflated, and any file of the source can be used.

mod survey;

use std::{
    io,
    path::{Path, PathBuf},
    process::Output,
    sync::Arc,
};

use self::survey::Survey;
use crate::{Renderer, Snapshot, Toolbox, git, program, snapshot};

/// The files that make a folder a kustomization.
pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Kustomize has no exit code for this.
const PLUGINS_ARE_OFF: &str = "external plugins disabled";
/// Nor has git, whose words are `transport 'https' not allowed`.
const REMOTE_BASES_ARE_OFF: &str = "' not allowed";

/// A kustomization could not be built. Paths are from the top of the source.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "the folder has no kustomization, but {} is one: add a kustomization that names it, or remove it",
        .0.display()
    )]
    OnlyInSubfolder(PathBuf),
    #[error("{} names {path:?}, which leads out of the repository", file.display())]
    LeadsOut { file: PathBuf, path: String },
    #[error("cannot tell which files {} uses, as it is not valid YAML{place}", file.display())]
    Unreadable { file: PathBuf, place: String },
    #[error("{} needs a plugin, which would run the repository's own code; --allow-exec-plugins lets it", .0.display())]
    NeedsPlugins(PathBuf),
    #[error("kustomize build failed: {words}")]
    Failed {
        file: PathBuf,
        words: String,
        /// Whether it had to download something, so that the fault may be this machine's.
        uses_network: bool,
    },
    #[error("cannot render the kustomization: {0}")]
    Machine(#[from] io::Error),
}

impl Error {
    /// The file at fault.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::OnlyInSubfolder(file)
            | Self::NeedsPlugins(file)
            | Self::LeadsOut { file, .. }
            | Self::Unreadable { file, .. }
            | Self::Failed { file, .. } => Some(file),
            Self::Machine(_) => None,
        }
    }
}

/// How to build.
#[derive(Clone)]
pub struct Kustomize {
    /// Where `kustomize` and `helm` come from.
    pub tools: Arc<dyn Toolbox>,
    /// Lets the source run programs of its own on this machine.
    pub allows_plugins: bool,
    /// Lets it fetch bases from other git repositories.
    pub allows_remote_bases: bool,
}

impl Kustomize {
    /// One that fetches no remote base, as Config Sync by default.
    pub fn new(tools: Arc<dyn Toolbox>, allows_plugins: bool) -> Self {
        Self { tools, allows_plugins, allows_remote_bases: false }
    }

    /// Builds the source's folder `dir`, unless there is no kustomization in or beneath it.
    ///
    /// `output` is emptied, and gets one file for each object in its own `dir`. The source is left as it is.
    pub async fn build(&self, source: &Snapshot, dir: &Path, output: &Path) -> Result<Option<Snapshot>, Error> {
        let Some(input) = source.resolve(dir).filter(|input| input.is_dir()) else { return Ok(None) };
        let relative = |path: &Path| path.strip_prefix(&source.folder).unwrap_or(path).to_owned();
        let Some(file) = file_in(&input) else {
            let beneath = Snapshot { folder: input.clone(), revision: String::new() }.files()?;
            let stray = beneath.iter().find(|path| FILE_NAMES.iter().any(|name| path.ends_with(name)));
            return stray.map_or(Ok(None), |stray| Err(Error::OnlyInSubfolder(relative(&input.join(stray)))));
        };
        let survey = Survey::of(source, &file)?;
        if let Some(file) = survey.may_run_code.clone().filter(|_| !self.allows_plugins) {
            return Err(Error::NeedsPlugins(file));
        }

        snapshot::clear(output)?;
        let (output, home) = (output.canonicalize()?, tempfile::tempdir()?);
        let objects: PathBuf = output.join(relative(&input)).components().collect();
        std::fs::create_dir_all(&objects)?;
        // Kustomize keeps the charts that it pulls beside the kustomization.
        let top = if survey.pulls_charts {
            copy(source, &home.path().canonicalize()?.join("source"))?
        } else {
            source.folder.clone()
        };
        let mut ended = run(self.command(&survey, home.path()).await?.current_dir(top.join(relative(&input)))).await?;
        if ended.status.success() {
            if names_a_path(&ended.stdout) {
                let words = "an object has `/..` in its name, so its file would be outside the output".to_owned();
                return Err(Error::Failed { file: relative(&file), words, uses_network: false });
            }
            // Kustomize names the files, as it does for Config Sync, but only after the names have been checked.
            let built = tempfile::tempdir_in(home.path())?;
            std::fs::write(built.path().join("all.yaml"), &ended.stdout)?;
            std::fs::write(built.path().join(FILE_NAMES[0]), "resources: [all.yaml]")?;
            ended = run(self.command(&survey, home.path()).await?.arg("--output").arg(&objects).current_dir(&built))
                .await?;
        }
        if ended.status.success() {
            link_like(dir, &objects, &output)?;
            return Ok(Some(Snapshot { folder: output, revision: source.revision.clone() }));
        }
        // Values are hidden before the text is cut, since one may span lines.
        let (file, words) = (relative(&file), survey.hide_secrets(&String::from_utf8_lossy(&ended.stderr)));
        if !self.allows_plugins && words.contains(PLUGINS_ARE_OFF) {
            return Err(Error::NeedsPlugins(file));
        }
        let top = top.display().to_string();
        let mut words = program::last_lines(&words, program::QUOTED_LINES).replace(&format!("{top}/"), "");
        words = words.replace(&top, ".");
        if !self.allows_remote_bases && words.contains(REMOTE_BASES_ARE_OFF) {
            words.push_str("\nA base in another git repository needs `override.enableShellInRendering`.");
        }
        let uses_network = survey.pulls_charts || (survey.has_remote_bases && !words.contains(REMOTE_BASES_ARE_OFF));
        Err(Error::Failed { file, words, uses_network })
    }

    /// Builds a folder of the user's own, which may use any of this machine's files, unless it has no kustomization.
    pub async fn build_own(&self, folder: &Path) -> Result<Option<Vec<u8>>, Error> {
        let Some(file) = file_in(&folder.canonicalize()?) else { return Ok(None) };
        let (machine, home) = (Snapshot { folder: "/".into(), revision: String::new() }, tempfile::tempdir()?);
        let survey = Survey::of(&machine, &file)?;
        let words = match self.command(&survey, home.path()).await?.current_dir(folder).output().await {
            Ok(ended) if ended.status.success() => return Ok(Some(ended.stdout)),
            Ok(ended) => survey.hide_secrets(&String::from_utf8_lossy(&ended.stderr)),
            Err(error) => error.words(),
        };
        Err(Error::Failed { file, words: program::last_lines(&words, program::QUOTED_LINES), uses_network: false })
    }

    async fn command(&self, survey: &Survey<'_>, home: &Path) -> io::Result<crate::Program> {
        let mut build = crate::Program::bare(self.tools.locate(Renderer::Kustomize).await?, crate::LIMIT);
        build.args(["build", "--load-restrictor=LoadRestrictionsNone"]);
        if survey.has_charts || (survey.has_remote_bases && self.allows_remote_bases) {
            build.args(["--enable-helm", "--helm-command"]).arg(self.tools.locate(Renderer::Helm).await?);
        }
        if self.allows_plugins {
            build.args(["--enable-alpha-plugins", "--enable-exec"]);
        }
        build.env("HOME", home).env("TMPDIR", home).envs(git::ISOLATION);
        build.env("GIT_ALLOW_PROTOCOL", if self.allows_remote_bases { "http:https" } else { "none" });
        Ok(build)
    }
}

/// A build that ran out of time or was killed says nothing about the kustomization.
async fn run(build: &mut crate::Program) -> io::Result<Output> {
    let ended = build.output().await.map_err(|error| io::Error::other(error.words()))?;
    match ended.status.code() {
        Some(_) => Ok(ended),
        None => Err(io::Error::other(format!("kustomize was killed ({})", ended.status))),
    }
}

/// Whether any text from which Kustomize makes an object's file name leads to a parent folder.
fn names_a_path(built: &[u8]) -> bool {
    String::from_utf8_lossy(built).split("\n---\n").filter(|document| document.contains("/..")).any(|document| {
        let Ok(object) = serde_saphyr::from_str::<serde_json::Value>(document) else { return true };
        let names = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        names.iter().filter_map(|name| object.pointer(name)?.as_str()).any(|text| text.contains("/.."))
    })
}

/// If `dir` is a link in the source, makes it lead to the objects in the output too.
fn link_like(dir: &Path, objects: &Path, output: &Path) -> io::Result<()> {
    let named: PathBuf = output.join(dir).components().collect();
    let is_plain = dir.components().all(|part| matches!(part, std::path::Component::Normal(_)));
    if let Some(parent) = named.parent().filter(|_| is_plain && !named.exists()) {
        std::fs::create_dir_all(parent)?;
        std::os::unix::fs::symlink(objects, &named)?;
    }
    Ok(())
}

fn copy(source: &Snapshot, destination: &Path) -> io::Result<PathBuf> {
    for path in source.files()? {
        let (from, to) = (source.folder.join(&path), destination.join(&path));
        std::fs::create_dir_all(to.parent().unwrap_or(destination))?;
        match from.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, to)?,
            Err(_) if from.is_file() => drop(std::fs::copy(from, to)?),
            Err(_) => {}
        }
    }
    Ok(destination.to_owned())
}

/// The folder's kustomization.
fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.symlink_metadata().is_ok())
}

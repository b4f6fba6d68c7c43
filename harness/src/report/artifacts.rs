//! The folder of reports.

use std::path::{Path, PathBuf};

use kubesync_infra::files;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Run, Shard, history, html, junit, matrix};

const VERSION: u32 = 1;
const RESULTS_PREFIX: &str = "results_";

/// A report could not be written or read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot render JUnit")]
    Junit(#[from] quick_junit::SerializeError),
    #[error("{} does not hold the results of a run", path.display())]
    Results { path: PathBuf, source: serde_json::Error },
    #[error("{} has version {found}, and this kubesync reads version {VERSION}", path.display())]
    Version { path: PathBuf, found: u32 },
    #[error("{} holds no {RESULTS_PREFIX}*.json, so it is not the artifacts folder of a run", .0.display())]
    NoResults(PathBuf),
    #[error(transparent)]
    File(#[from] files::Error),
}

#[derive(Serialize, Deserialize)]
struct Results<T> {
    version: u32,
    #[serde(flatten)]
    run: T,
}

/// The folder that reports go to. Each file is replaced in one step, as CI may upload it at any moment.
#[derive(Debug)]
pub struct Artifacts {
    folder: PathBuf,
}

impl Artifacts {
    /// Makes the folder if need be.
    pub fn create(folder: &Path) -> Result<Self, Error> {
        files::create_dir(folder)?;
        Ok(Self { folder: folder.to_owned() })
    }

    /// Where `report.html` is.
    pub fn page(&self) -> PathBuf {
        self.folder.join("report.html")
    }

    /// Where the logs of a testbed go.
    pub fn logs(&self, testbed: &str) -> PathBuf {
        self.folder.join("logs").join(testbed)
    }

    /// Writes the small files that CI systems read: JUnit and `metadata.json`.
    pub fn write_verdicts(&self, run: &Run) -> Result<(), Error> {
        files::write(&self.folder.join(format!("junit_{}.xml", stem(run))), junit::render(run)?)?;
        // The job may have put keys of its own there.
        let path = self.folder.join("metadata.json");
        let earlier = files::read(&path).ok().and_then(|json| serde_json::from_str(&json).ok());
        let mut metadata: Map<_, _> = earlier.unwrap_or_default();
        metadata.extend(metadata_of(run).map(|(key, value)| (key, value.into())));
        Ok(files::write(&path, format!("{:#}\n", Value::Object(metadata)))?)
    }

    /// Writes the large files, with every step and event: the page, and the results that [`load`] reads.
    pub fn write_details(&self, run: &Run) -> Result<(), Error> {
        let path = self.folder.join(format!("{RESULTS_PREFIX}{}.json", stem(run)));
        match serde_json::to_vec(&Results { version: VERSION, run }) {
            Ok(json) => files::write(&path, json)?,
            Err(source) => return Err(Error::Results { path, source }),
        }
        Ok(files::write(&self.page(), html::render(std::slice::from_ref(run)))?)
    }

    /// Writes the page for several runs, and the verdicts of the newest on each cluster and engine.
    pub fn write_history(&self, runs: &[Run]) -> Result<(), Error> {
        history::latest(runs).into_iter().try_for_each(|run| self.write_verdicts(run))?;
        files::write(&self.folder.join("matrix.md"), matrix::render(runs))?;
        Ok(files::write(&self.page(), html::render(runs))?)
    }
}

/// Prow wants no underscore in this part of a JUnit file's name.
fn stem(run: &Run) -> String {
    let context = run.context().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    match run.shard {
        Shard::WHOLE => context,
        Shard { index, count } => format!("{context}-{index}-of-{count}"),
    }
}

/// TestGrid shows only strings.
fn metadata_of(run: &Run) -> impl Iterator<Item = (String, String)> {
    let own = [
        ("metadata-version", VERSION.to_string()),
        ("cluster", run.cluster.clone()),
        ("engine", run.engine.clone()),
        ("shard", run.shard.to_string()),
    ];
    let tally = run.tally().map(|(grade, count)| (grade.as_str(), count.to_string()));
    own.into_iter().chain(tally).map(|(key, value)| (key.to_owned(), value)).chain(run.facts.clone())
}

/// Adds the runs and shards in `folder` and beneath it. Only the newest are held whole.
pub fn load(folder: &Path, runs: &mut Vec<Run>) -> Result<(), Error> {
    let (before, mut unvisited) = (runs.len(), files::list(folder)?);
    while let Some(path) = unvisited.pop() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() && !path.is_symlink() {
            unvisited.extend(files::list(&path)?);
        } else if name.starts_with(RESULTS_PREFIX) && path.extension().is_some_and(|it| it == "json") {
            runs.push(read(&path)?);
            super::history::forget_old_details(runs);
        }
    }
    if runs.len() == before { Err(Error::NoResults(folder.to_owned())) } else { Ok(()) }
}

fn read(path: &Path) -> Result<Run, Error> {
    let json = files::read(path)?;
    let malformed = |source| Error::Results { path: path.to_owned(), source };
    match serde_json::from_str::<Results<Map<String, Value>>>(&json).map_err(malformed)? {
        Results { version: VERSION, run } => serde_json::from_value(run.into()).map_err(malformed),
        Results { version: found, .. } => Err(Error::Version { path: path.to_owned(), found }),
    }
}

//! Renders a chart with `helm template`. No cluster has a release afterwards.

mod package;
mod pull;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use tempfile::TempDir;

pub use self::package::{Package, Template};
use crate::{
    Access, LIMIT, Program, Renderer, Snapshot, Source, Toolbox,
    access::write_private,
    snapshot::{clear, scratch},
};

/// A chart could not be fetched or rendered.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot fetch the chart {chart}: {words}")]
    Pull { chart: String, words: String },
    #[error("cannot render the chart: {0}")]
    Render(String),
    #[error("cannot run Helm: {0}")]
    Machine(#[from] io::Error),
}

/// Where a chart is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Chart {
    /// A folder or an archive on this machine.
    Local(PathBuf),
    /// One that must be pulled.
    Remote(RemoteChart),
}

/// A chart in a repository or an OCI registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteChart {
    /// `https://…` or `oci://…`, without the chart's name.
    pub repository: String,
    /// The chart's name.
    pub name: String,
    /// A version or a range. Without it, the highest that is not a pre-release.
    pub version: Option<String>,
}

/// What the templates see. It has no `Debug`, as values may be secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// `.Release.Name`. Helm's default is `release-name`.
    pub name: Option<String>,
    /// `.Release.Namespace`. By default, `default`.
    pub namespace: Option<String>,
    /// The texts of values files. Later ones win.
    pub values: Vec<Vec<u8>>,
    /// Also gives the files in `crds/`.
    pub includes_crds: bool,
    /// `.Capabilities.KubeVersion`. By default, the one that Helm was built for.
    pub kubernetes: Option<String>,
    /// What `.Capabilities.APIVersions` has beside the built-in ones.
    pub api_versions: Vec<String>,
}

/// A chart with its settings. A snapshot has a folder that is named as the chart, and the chart's version as revision.
pub struct Release {
    folder: TempDir,
    tools: Arc<dyn Toolbox>,
    chart: Chart,
    settings: Settings,
    /// The version that is rendered.
    current: Option<String>,
}

/// The part of `Chart.yaml` that names a chart.
#[derive(serde::Deserialize)]
struct Metadata {
    name: String,
    version: String,
}

impl Release {
    /// A release that is to be rendered inside `work_dir`. Its files are removed when it is dropped.
    pub fn new(work_dir: &Path, tools: Arc<dyn Toolbox>, chart: Chart, settings: Settings) -> io::Result<Self> {
        Ok(Self { folder: scratch(work_dir, "chart-")?, tools, chart, settings, current: None })
    }

    fn tree(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    async fn render(&mut self, access: &Access) -> Result<String, Error> {
        let is_fixed = matches!(&self.chart, Chart::Remote(chart) if chart.version.as_deref().is_some_and(is_exact));
        if let Some(current) = self.current.as_ref().filter(|_| is_fixed) {
            return Ok(current.clone());
        }
        let helm = Helm { program: self.tools.locate(Renderer::Helm).await?, home: self.folder.path().join("home") };
        clear(&helm.home)?;
        let path = match &self.chart {
            Chart::Local(path) => std::path::absolute(path)?,
            Chart::Remote(chart) => pull::archive(&helm, chart, access).await?,
        };
        let shown = helm.command().args(["show", "chart"]).arg(&path).text().await;
        let shown = shown.map_err(|error| Error::Render(error.words()))?;
        let Metadata { name, version } = serde_saphyr::from_str(&shown).map_err(io::Error::other)?;
        // Rendering again would give new random values. A folder may change and keep its version.
        if self.current.as_ref() != Some(&version) || matches!(self.chart, Chart::Local(_)) {
            self.current = None;
            clear(&self.tree())?;
            helm.template(&self.settings, &path, &["--output-dir=../tree"])?
                .run()
                .await
                .map_err(|error| Error::Render(error.words()))?;
            // A chart may have nothing to say.
            std::fs::create_dir_all(self.tree().join(Path::new(&name).file_name().unwrap_or_default()))?;
            self.current = Some(version.clone());
        }
        Ok(version)
    }
}

#[async_trait]
impl Source for Release {
    async fn fetch(&mut self, access: &Access) -> Result<Snapshot, crate::Error> {
        Ok(Snapshot { revision: self.render(access).await?, folder: self.tree() })
    }
}

/// The program, with a home of its own: it sees none of the user's repositories, plugins, logins or clusters.
struct Helm {
    program: PathBuf,
    home: PathBuf,
}

impl Helm {
    fn command(&self) -> Program {
        let mut helm = Program::bare(&self.program, LIMIT);
        helm.current_dir(&self.home).envs(["HOME", "TMPDIR", "HELM_CONFIG_HOME"].map(|name| (name, &self.home)));
        helm
    }

    fn template(&self, settings: &Settings, chart: &Path, options: &[&str]) -> io::Result<Program> {
        let Settings { name, namespace, values, includes_crds, kubernetes, api_versions } = settings;
        let mut template = self.command();
        template.arg("template").args(options);
        template.arg(format!("--namespace={}", namespace.as_deref().unwrap_or("default")));
        for (index, text) in values.iter().enumerate() {
            let file = format!("values-{}.yaml", index + 1);
            write_private(&self.home, &file, text)?;
            template.args(["--values", &file]);
        }
        template.args(includes_crds.then_some("--include-crds"));
        template.args(kubernetes.iter().map(|version| format!("--kube-version={version}")));
        template.args(api_versions.iter().map(|version| format!("--api-versions={version}")));
        template.arg("--").args(name).arg(chart);
        Ok(template)
    }
}

/// Whether it names one version, and not a range.
pub fn is_exact(version: &str) -> bool {
    let release = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    let is_three_numbers = release.split('.').map(|it| it.parse::<u64>().is_ok()).eq([true; 3]);
    is_three_numbers && !version.contains([' ', ',', '|'])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_is_told_from_a_version() {
        for version in ["1.2.3", "v1.2.3", "1.2.3-rc.1+build"] {
            assert!(super::is_exact(version), "{version}");
        }
        for range in ["", "1.2", "1.x.x", "^1.2.3", "1.0.0 - 1.6.5", "1.0.0-a || 2.0.0", "latest"] {
            assert!(!super::is_exact(range), "{range}");
        }
    }
}

//! Renders a chart as `helm install` would: for one cluster's version and APIs, and with `lookup`.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::json;
use tempfile::TempDir;

use super::{Chart, Error, Helm, Settings, pull};
use crate::{Access, Renderer, Toolbox, access::write_private, snapshot::scratch};

/// How Helm begins what one file gave.
const SOURCE: &str = "\n---\n# Source: ";

/// Our user has no such flag.
const ADVICE: &str = "Use --debug flag to render out invalid YAML";

/// A chart on this machine.
pub struct Package {
    folder: TempDir,
    tools: Arc<dyn Toolbox>,
    path: PathBuf,
}

/// What one file of a chart gave. It has no `Debug`, as that may be a Secret.
pub struct Template {
    /// Such as `web/templates/service.yaml`.
    pub file: String,
    /// YAML.
    pub text: String,
}

impl Template {
    /// Whether it is in the `crds/` of the chart or of a subchart.
    pub fn is_in_crds(&self) -> bool {
        let mut folders = self.file.split('/').skip(1);
        while let Some(folder) = folders.next() {
            if folder != "charts" || folders.next().is_none() {
                return folder == "crds";
            }
        }
        false
    }
}

impl Package {
    /// Pulls the chart, unless it is local. What was pulled is removed when this is dropped.
    pub async fn get(tools: Arc<dyn Toolbox>, chart: &Chart, access: &Access) -> Result<Self, Error> {
        let folder = scratch(&std::env::temp_dir(), "kubesync-chart-")?;
        let path = match chart {
            Chart::Local(path) => std::path::absolute(path)?,
            Chart::Remote(chart) => {
                let helm = Helm { program: tools.locate(Renderer::Helm).await?, home: folder.path().to_owned() };
                pull::archive(&helm, chart, access).await?
            }
        };
        Ok(Self { folder, tools, path })
    }

    /// Its folder or its archive.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The text of `crds/`, with that of all subcharts.
    pub async fn crds(&self) -> Result<String, Error> {
        let helm = Helm { program: self.tools.locate(Renderer::Helm).await?, home: self.folder.path().to_owned() };
        helm.command().args(["show", "crds"]).arg(&self.path).text().await.map_err(|error| Error::Render(error.words()))
    }

    /// Renders all but the tests, for the API server at this URL, which gets no credentials and only reads.
    pub async fn render(&self, settings: &Settings, server: &str, is_upgrade: bool) -> Result<Vec<Template>, Error> {
        let home = scratch(self.folder.path(), "home-")?;
        let helm = Helm { program: self.tools.locate(Renderer::Helm).await?, home: home.path().to_owned() };
        let kubeconfig = json!({
            "clusters": [{ "name": "it", "cluster": { "server": server } }],
            "contexts": [{ "name": "it", "context": { "cluster": "it" } }],
            "current-context": "it",
        });
        // Only with --validate does Helm ask the cluster for its APIs. It would then refuse a kind whose CRD is still
        // to come, so a post-renderer takes the objects away before it looks at them.
        let mut options = vec!["--validate", "--dry-run=server", "--skip-tests", "--post-renderer=/bin/sh"];
        options.extend(["--post-renderer-args=-c", "--post-renderer-args=cat >members.yaml; echo '#'"]);
        options.extend(is_upgrade.then_some("--is-upgrade"));
        let mut template = helm.template(settings, &self.path, &options)?;
        template.env("KUBECONFIG", write_private(&helm.home, "kubeconfig", kubeconfig.to_string())?);
        template.envs([("HELM_QPS", "1000"), ("HELM_BURST_LIMIT", "1000")]);
        let hooks =
            template.run().await.map_err(|error| Error::Render(error.words().replace(ADVICE, "").trim().into()))?;
        let text = [b"\n".to_vec(), std::fs::read(helm.home.join("members.yaml"))?, b"\n".to_vec(), hooks].concat();
        let text = String::from_utf8(text).map_err(io::Error::other)?;
        // Each text gets back the line break that the split has taken.
        let files = text.split(SOURCE).skip(1).map(|part| part.split_once('\n').unwrap_or((part, "")));
        Ok(files.map(|(file, text)| Template { file: file.to_owned(), text: format!("{text}\n") }).collect())
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("web/crds/a.yaml", true)]
    #[case("web/charts/crds/crds/more/a.yaml", true)]
    #[case("web/charts/crds/templates/a.yaml", false)]
    #[case("web/templates/crds/a.yaml", false)]
    #[case("crds/templates/a.yaml", false)]
    fn only_a_charts_own_folder_is_its_crds(#[case] file: &str, #[case] is_in_crds: bool) {
        assert_eq!(super::Template { file: file.into(), text: String::new() }.is_in_crds(), is_in_crds);
    }
}

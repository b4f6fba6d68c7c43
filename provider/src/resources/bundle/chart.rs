//! The `helm` block: which chart it names, and what that renders to.

use std::{collections::HashSet, io::Write as _, path::PathBuf, time::Duration};

use kubesync_objects::{
    Cluster, Kind, Object,
    bundle::chart_objects,
    discretion::{Discretion, credentials_in},
    owned::HELM_KEEP,
    yaml,
};
use kubesync_plugin::{Attr, Block, Codec as _, Diagnostic, Result};
use kubesync_source::{
    Access,
    helm::{self, Chart, Package, RemoteChart, Settings, Template, is_exact},
};

use super::{
    files,
    gateway::Gateway,
    source::{Digest, tools},
};
use crate::{Call, explain::Explain, input, registries};

#[derive(Block, Clone)]
pub struct Helm {
    /// The chart's name in `repository`; or its folder, its archive or its `oci://` address.
    #[tf(required)]
    chart: Attr<String>,
    /// An `https://` repository or an `oci://` registry. Its login goes in the provider's `registry` block.
    repository: Attr<String>,
    /// A version, or a range such as `~1.2`. By default, the latest. Unless it is exact, each plan looks for a newer one.
    version: Attr<String>,
    /// The chart's values, as YAML texts. Later ones win.
    values: Attr<Vec<Attr<String>>>,
    /// More values, which win over `values`, and reach neither the plan nor the state. Needs Terraform or OpenTofu 1.11.
    #[tf(write_only)]
    values_wo: Attr<Vec<Attr<String>>>,
    /// Change this when `values_wo` changes, since a plan cannot see that.
    values_wo_version: Attr<i64>,
    /// Whether the chart's install, upgrade and delete hooks run.
    #[tf(default = true)]
    pub hooks: Attr<bool>,
    /// Change this to let the chart make up its passwords and certificates anew.
    pub rotation: Attr<String>,
}

/// What one rendering is for.
pub struct Release<'a> {
    pub cluster: &'a Cluster,
    pub name: &'a str,
    pub namespace: &'a str,
    pub is_upgrade: bool,
}

pub struct Rendered {
    pub objects: [Vec<Object>; 2],
    /// The texts that no plan may show: some of the values, and what the chart has copied from Secrets.
    pub credentials: Vec<String>,
}

impl Helm {
    /// None while that is not known.
    pub fn chart(&self) -> Result<Option<Chart>> {
        let invalid = |attribute, detail| Err(Diagnostic::error("Invalid chart", detail).at(attribute));
        let Some(chart) = self.chart.text().filter(|_| !self.repository.is_unknown()) else { return Ok(None) };
        let address = chart.rsplit_once('/').filter(|_| chart.starts_with("oci://"));
        let version = self.version.text().filter(|it| !it.is_empty()).map(str::to_owned);
        match address.or(self.repository.text().filter(|it| !it.is_empty()).map(|repository| (repository, chart))) {
            Some((repository, _)) if !repository.contains("://") => {
                invalid("repository", "give the repository's URL. The names from `helm repo add` are not read.")
            }
            Some((repository, name)) => {
                Ok(Some(Chart::Remote(RemoteChart { repository: repository.into(), name: name.into(), version })))
            }
            None if chart.contains("://") => {
                invalid("chart", "give the URL as `repository`, and the chart's name here.")
            }
            None if version.is_some() => {
                invalid("version", "without a `repository` the chart is local, and has its own version.")
            }
            None => Ok(Some(Chart::Local(PathBuf::from(chart)))),
        }
    }

    /// Whether the block, and the login that it needs, are known.
    pub fn is_known(&self, call: &Call) -> Result<bool> {
        Ok(self.clone().encode().is_known() && self.place(call)?.is_some())
    }

    /// Adds the chart and its values. Returns the chart if it had to be fetched for that.
    pub async fn add_to(&self, digest: &mut Digest, call: &Call) -> Result<Option<Package>> {
        digest.add(&(input::strings(&self.values), self.values_wo_version.get(), self.rotation.get()))?;
        if let Some(Chart::Remote(RemoteChart { repository, name, version: Some(version) })) = self.chart()?
            && is_exact(&version)
        {
            return digest.add(&(repository, name, version)).map(|()| None);
        }
        let package = self.fetch(call).await?;
        // A template can read other hidden files, such as `.env`.
        for file in files::all_in(package.path(), &[".git", ".terraform"]).map_err(|error| error.at("chart"))? {
            let content = std::fs::read(&file).map_err(|error| files::invalid(&file, error))?;
            digest.add(&(file.strip_prefix(package.path()).unwrap_or(&file).to_string_lossy(), content.len()))?;
            digest.write_all(&content).map_err(Diagnostic::bug)?;
        }
        Ok(Some(package))
    }

    pub async fn fetch(&self, call: &Call) -> Result<Package> {
        let (chart, access) = self.place(call)?.ok_or_else(|| Diagnostic::bug("the chart is not known"))?;
        Package::get(tools()?, &chart, &access).await.map_err(|error| Diagnostic::error("Cannot get the chart", error))
    }

    fn place(&self, call: &Call) -> Result<Option<(Chart, Access)>> {
        let provider = call.provider()?;
        Ok(self.chart()?.and_then(|chart| {
            let access = match &chart {
                Chart::Local(_) => Access::default(),
                Chart::Remote(remote) => registries::access(&provider.registries, &remote.repository)?,
            };
            Some((chart, access))
        }))
    }

    /// The texts among the values that no plan or error may show.
    fn credentials(&self) -> Vec<String> {
        let found = |texts, all| {
            let trees = input::strings(texts).into_iter().filter_map(|text| yaml::first_document(&text).ok());
            trees.flat_map(move |tree| credentials_in(&tree, all))
        };
        found(&self.values, false).chain(found(&self.values_wo, true)).collect()
    }

    /// Renders the chart twice, so that what it makes up can be told from the rest.
    pub async fn render(&self, package: &Package, release: &Release<'_>, call: &Call) -> Result<Rendered> {
        let mut discretion = Discretion::default();
        discretion.hide(self.credentials());
        let failed = |error: String| Diagnostic::error("Cannot render the chart", discretion.scrub(&error)).at("helm");
        let values = input::strings(&self.values).into_iter().chain(input::strings(&self.values_wo));
        let settings = Settings {
            name: Some(release.name.to_owned()),
            namespace: Some(release.namespace.to_owned()),
            values: values.map(String::into_bytes).collect(),
            includes_crds: true,
            ..Settings::default()
        };
        let mut coming = call.provider()?.planned_kinds();
        loop {
            let gateway = Gateway::open(release.cluster, coming.clone()).await.map_err(|it| failed(it.to_string()))?;
            let rendered = render_twice(package, &settings, &gateway, release.is_upgrade).await;
            // Helm installs `crds/` before it renders, so the templates see those kinds, and may fail without them.
            let crds = match &rendered {
                Ok((crds, _)) => crds.clone(),
                Err(_) => package.crds().await.ok().and_then(|text| chart_objects(&text).ok()).unwrap_or_default(),
            };
            let known = coming.len();
            for kind in crds.iter().flat_map(Kind::defined_by) {
                let served = release.cluster.served(&kind.api_version, &kind.name).await.map_err(Explain::explain)?;
                coming.extend((served.is_none() && !coming.contains(&kind)).then_some(kind));
            }
            if coming.len() == known {
                let (crds, renderings) = rendered.map_err(failed)?;
                let mut credentials = self.credentials();
                credentials.extend(copied(gateway.secret_texts(), &renderings[0]));
                return Ok(Rendered {
                    objects: renderings.map(|templated| [crds.clone(), templated].concat()),
                    credentials,
                });
            }
        }
    }
}

/// The objects of `crds/`, and what the templates gave each time.
async fn render_twice(
    package: &Package,
    settings: &Settings,
    gateway: &Gateway,
    is_upgrade: bool,
) -> Result<(Vec<Object>, [Vec<Object>; 2]), String> {
    let render = || async {
        package.render(settings, &gateway.url, is_upgrade).await.map_err(|error| match error {
            helm::Error::Render(words) => words,
            error => error.to_string(),
        })
    };
    let (first, mut second) = tokio::try_join!(render(), render())?;
    if is_upgrade && tells_the_time(&first) {
        tokio::time::sleep(Duration::from_secs(1)).await;
        second = render().await?;
    }
    // As with Helm, subcharts may bring the same CRD, and none goes with the release.
    let (mut crds, mut seen) = (objects_of(&first, true)?, HashSet::new());
    crds.retain(|crd| seen.insert(crd.id()));
    for crd in &mut crds {
        crd.set_annotation(HELM_KEEP.0, HELM_KEEP.1);
    }
    Ok((crds, [objects_of(&first, false)?, objects_of(&second, false)?]))
}

/// Those of the texts that stand in the objects. A chart may list Secrets that are none of its business.
fn copied(texts: Vec<String>, objects: &[Object]) -> impl Iterator<Item = String> {
    let values = objects.iter().filter(|_| !texts.is_empty()).flat_map(|object| credentials_in(object.json(), true));
    let all = values.collect::<Vec<_>>().join("\n");
    texts.into_iter().filter(move |text| {
        let mut discretion = Discretion::default();
        discretion.hide([text.clone()]);
        discretion.scrub(&all) != all
    })
}

fn objects_of(templates: &[Template], in_crds: bool) -> Result<Vec<Object>, String> {
    let mut objects = Vec::new();
    for Template { file, text } in templates.iter().filter(|template| template.is_in_crds() == in_crds) {
        objects.extend(chart_objects(text).map_err(|error| format!("in what {file} gave: {error}"))?);
    }
    Ok(objects)
}

/// Whether a template may have called `now`, which differs between a plan and its apply, but not within one second.
fn tells_the_time(templates: &[Template]) -> bool {
    let now = jiff::Timestamp::now();
    let signs =
        [now.strftime("%Y-%m").to_string(), now.strftime("%Y%m").to_string(), (now.as_second() / 10_000).to_string()];
    templates.iter().filter(|it| !it.is_in_crds()).any(|it| signs.iter().any(|sign| it.text.contains(sign)))
}

//! The images and charts that have been published.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write as _};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use kubesync_objects::yaml;
use semver::Version;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::range;
use crate::git::FilePath;

/// The path beneath which charts are, in the chart repository and in the registry.
pub const CHARTS: &str = "charts";
pub(super) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CHART_FILE: &str = "Chart.yaml";

/// The content of each file of an image or a chart.
pub type Files = BTreeMap<FilePath, Vec<u8>>;

/// A chart cannot be packed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum InvalidChart {
    #[error("cannot read {CHART_FILE}: {0}")]
    Metadata(#[from] yaml::Error),
    #[error("the chart needs a `{0}`, in the step or in its {CHART_FILE}")]
    Missing(&'static str),
    #[error("{0:?} is not a chart's version, which has three numbers, as 1.2.0 has")]
    Version(String),
    #[error("cannot pack the chart: {0}")]
    Pack(#[from] io::Error),
}

/// See the [module](self).
#[derive(Default)]
pub struct Shelf {
    /// By digest. Manifests are among them.
    blobs: HashMap<String, Bytes>,
    /// By name.
    images: BTreeMap<String, Image>,
    /// By name and version: the entry of the repository's index.
    charts: BTreeMap<String, BTreeMap<String, Value>>,
}

#[derive(Default)]
struct Image {
    digests: BTreeSet<String>,
    tags: BTreeMap<String, String>,
}

impl Shelf {
    /// Publishes the files as an image of one layer, and gives its digest, which starts with `sha256:`.
    pub fn push_image(&mut self, name: &str, tag: &str, files: &Files) -> io::Result<String> {
        let layer = archive("", files)?;
        let root = json!({ "type": "layers", "diff_ids": [digest_of(&layer)] });
        let config = json!({ "os": "linux", "architecture": "amd64", "rootfs": root });
        let config = self.store("application/vnd.oci.image.config.v1+json", config.to_string().into());
        let layer = self.store("application/vnd.oci.image.layer.v1.tar+gzip", gzip(&layer)?);
        Ok(self.tag(name, tag, &config, &layer))
    }

    /// Deletes the image that the tag names, with all its tags. Returns whether there was one.
    pub fn delete_image(&mut self, name: &str, tag: &str) -> bool {
        let Some(image) = self.images.get_mut(name) else { return false };
        let Some(digest) = image.tags.remove(tag) else { return false };
        image.tags.retain(|_, other| *other != digest);
        image.digests.remove(&digest)
    }

    /// Publishes a chart, and gives its name and version. Those that are given replace the ones in its `Chart.yaml`,
    /// which it may then lack.
    pub fn push_chart(
        &mut self,
        name: Option<&str>,
        version: Option<&str>,
        mut files: Files,
    ) -> Result<(String, String), InvalidChart> {
        let path: FilePath = CHART_FILE.parse().map_err(io::Error::other)?;
        let written = files.get(&path).map(|text| yaml::documents(&String::from_utf8_lossy(text))).transpose()?;
        let written = written.into_iter().flatten().map(|it| it.content).find(Value::is_object);
        let mut metadata = written.unwrap_or_else(|| json!({ "apiVersion": "v2" }));
        let mut settle = |field, given: Option<&str>| {
            let value = given.or(metadata[field].as_str()).ok_or(InvalidChart::Missing(field))?.to_owned();
            metadata[field] = value.clone().into();
            Ok::<_, InvalidChart>(value)
        };
        let (name, version) = (settle("name", name)?, settle("version", version)?);
        parse(&version).ok_or_else(|| InvalidChart::Version(version.clone()))?;
        files.insert(path, metadata.to_string().into());

        let config = self.store("application/vnd.cncf.helm.config.v1+json", metadata.to_string().into());
        let content = gzip(&archive(&format!("{name}/"), &files)?)?;
        let layer = self.store("application/vnd.cncf.helm.chart.content.v1.tar+gzip", content);
        self.tag(&format!("{CHARTS}/{name}"), &tag_of(&version), &config, &layer);
        metadata["urls"] = json!([format!("{name}-{version}.tgz")]);
        metadata["digest"] = layer["digest"].clone();
        self.charts.entry(name.clone()).or_default().insert(version.clone(), metadata);
        Ok((name, version))
    }

    /// Deletes one version of a chart. Returns whether there was one.
    pub fn delete_chart(&mut self, name: &str, version: &str) -> bool {
        self.charts.get_mut(name).and_then(|versions| versions.remove(version)).is_some()
            && self.delete_image(&format!("{CHARTS}/{name}"), &tag_of(version))
    }

    /// The digest of the image that has this tag or this digest.
    pub fn digest(&self, name: &str, reference: &str) -> Option<&str> {
        let image = self.images.get(name)?;
        image.tags.get(reference).or(image.digests.get(reference)).map(String::as_str)
    }

    /// The version that Helm picks for a range: the highest in it.
    pub fn highest(&self, chart: &str, range: &str) -> Option<&str> {
        let versions = self.charts.get(chart)?.keys();
        let exact = versions.clone().find(|version| *version == range);
        let fitting = versions.filter(|version| parse(version).is_some_and(|it| range::contains(range, &it)));
        exact.or(fitting.max_by_key(|version| parse(version))).map(String::as_str)
    }

    pub(super) fn blob(&self, digest: &str) -> Option<Bytes> {
        self.blobs.get(digest).cloned()
    }

    pub(super) fn tags(&self, name: &str) -> Option<Vec<&String>> {
        Some(self.images.get(name)?.tags.keys().collect())
    }

    /// The chart repository's `index.yaml`.
    pub(super) fn index(&self) -> Value {
        let entries = self.charts.iter().map(|(name, versions)| (name, versions.values().cloned().collect::<Value>()));
        json!({ "apiVersion": "v1", "entries": entries.collect::<Value>() })
    }

    /// The digest of the chart's archive that has this file name.
    pub(super) fn archive(&self, file: &str) -> Option<&str> {
        self.charts.values().flat_map(BTreeMap::values).find(|entry| entry["urls"][0] == file)?["digest"].as_str()
    }

    /// Gives the blob's descriptor.
    fn store(&mut self, kind: &str, bytes: Vec<u8>) -> Value {
        let descriptor = json!({ "mediaType": kind, "digest": digest_of(&bytes), "size": bytes.len() });
        self.blobs.insert(digest_of(&bytes), bytes.into());
        descriptor
    }

    fn tag(&mut self, name: &str, tag: &str, config: &Value, layer: &Value) -> String {
        let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": [layer] });
        let digest = digest_of(manifest.to_string().as_bytes());
        self.store(MANIFEST_TYPE, manifest.to_string().into());
        let image = self.images.entry(name.to_owned()).or_default();
        image.digests.insert(digest.clone());
        image.tags.insert(tag.to_owned(), digest.clone());
        digest
    }
}

fn parse(version: &str) -> Option<Version> {
    version.strip_prefix('v').unwrap_or(version).parse().ok()
}

/// A tag cannot hold a `+`.
fn tag_of(version: &str) -> String {
    version.replace('+', "_")
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// It has no times or owners, so the same files always get the same digest.
fn archive(prefix: &str, files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut append = |path: String, kind, mode, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content)
    };
    let mut folders = BTreeSet::new();
    for (path, content) in files {
        // Config Sync makes only the folders that have an entry.
        for (end, _) in path.as_str().match_indices('/').filter(|(end, _)| folders.insert(&path.as_str()[..*end])) {
            append(format!("{prefix}{}", &path.as_str()[..end]), tar::EntryType::Directory, 0o755, &[])?;
        }
        append(format!("{prefix}{path}"), tar::EntryType::Regular, 0o644, content)?;
    }
    archive.into_inner()
}

fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    encoder.finish()
}

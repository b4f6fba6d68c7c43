//! Takes over what Helm has installed. Helm's own record of the release is only read.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::Deserialize;

use super::{Bundle, Error, Memory, inventory::Inventory, key, survey::Survey};
use crate::{
    Cluster, InvalidObject, Object, Selector,
    owned::{Declared, Mark},
    scope, yaml,
};

const RELEASE_NAME: &str = "meta.helm.sh/release-name";

#[derive(Deserialize)]
struct Release {
    #[serde(default)]
    manifest: String,
}

/// Reads what a chart has rendered, as leniently as Helm: of two equal keys the last counts.
pub fn chart_objects(text: &str) -> Result<Vec<Object>, yaml::Error> {
    let is_separator = |line: &str| line.strip_prefix("---").is_some_and(|rest| rest.starts_with(char::is_whitespace));
    let (lines, mut objects) = (text.split_inclusive('\n').collect::<Vec<_>>(), Vec::new());
    for document in lines.chunk_by(|_, next| !is_separator(next)) {
        let mut json = yaml::first_document(&document.concat())?;
        if json.is_null() {
            continue;
        }
        // Server-side apply needs a name.
        if let Some(prefix) = json["metadata"]["generateName"].as_str().filter(|_| json["metadata"]["name"].is_null()) {
            json["metadata"]["name"] = format!("{prefix}{:05x}", fastrand::u32(..1 << 20)).into();
        }
        let invalid = |problem: InvalidObject| yaml::Error { line: None, problem: problem.into() };
        for mut object in yaml::unlist(json).map_err(invalid)? {
            object.fold_string_data().map_err(invalid)?;
            objects.push(Declared::new(object).object.folded());
        }
    }
    Ok(objects)
}

/// The objects of a Helm release's revision in force, if there is such a release.
pub async fn helm_release(cluster: &Cluster, namespace: &str, name: &str) -> Result<Option<Vec<Object>>, Error> {
    let labels = Some(format!("owner=helm,name={name},status!=uninstalled,status!=superseded"));
    let selector = Selector { namespace: Some(namespace.to_owned()), labels, ..Selector::default() };
    let revisions = cluster.list(&cluster.kind("v1", "Secret").await?, &selector).await?;
    let rank = |it: &&Object| {
        (it.label("status") == Some("deployed"), it.label("version").and_then(|it| it.parse::<u32>().ok()))
    };
    let Some(secret) = revisions.iter().max_by_key(rank) else { return Ok(None) };
    let read = || {
        let packed = STANDARD.decode(secret.secret_texts().get("release")?).ok()?;
        let release: Release =
            serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(packed.as_slice()))).ok()?;
        let mut objects = chart_objects(&release.manifest).ok()?;
        scope::default_namespace(&mut objects, namespace);
        Some(objects)
    };
    read().map(Some).ok_or_else(|| Error::UnreadableRelease(secret.id().into()))
}

impl Bundle<'_> {
    /// Remembers as its own those of a Helm release's objects that are still the release's, and tells if there are any.
    pub async fn take_in(&self, release: &str, objects: Vec<Declared>, memory: &mut Memory) -> Result<bool, Error> {
        let (members, blank) = (self.place(objects, false).await?, Memory::new());
        let mut survey =
            Survey::take(*self, &blank, &members, None, Inventory::empty(self.name, self.namespace)).await?;
        survey.find_strays().await?;
        let mut has_any = false;
        for (id, live) in survey.live.iter().filter(|(_, live)| live.annotation(RELEASE_NAME) == Some(release)) {
            let Some(member) = members.get(id) else { continue };
            has_any |= Mark::of(live).is_none();
            if Mark::of(live).is_none() || survey.claim(id).holds(live) {
                memory.entry(key(id)).or_default().succeed(live, survey.applier(member).predecessors(live));
            }
        }
        Ok(has_any)
    }
}

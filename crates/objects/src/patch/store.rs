//! Where undo records are kept: one annotation each, which may point to a companion Secret.

use std::{collections::BTreeMap, io::Write as _};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Error, Identity, record::Record};
use crate::{
    Apply, Cluster, Nonce, Object, ObjectRef, Path, Selector, deletion,
    drift::Digest,
    owned::{Claim, History, Mark, NONCE},
};

/// The annotation's key is this and the patch's field manager.
pub const ANNOTATION_PREFIX: &str = "undo.kubesync.io/";
/// The newest that is read. Version 2 adds items inside strings.
const VERSION: u32 = 2;
/// Says which patch of which object wrote a companion.
const COMPANION_LABEL: &str = "kubesync.io/undo-of";
const COMPANION_KEY: &str = "record.json.gz";
const COMPANION_TYPE: &str = "kubesync.io/undo";
const COMPANION_PREFIX: &str = "kubesync-undo-";
const MAX_INLINE_BYTES: usize = 32 << 10;
/// The server allows 256 KiB for all annotations together.
const MAX_ANNOTATIONS_BYTES: usize = 224 << 10;

/// Records by field manager.
pub(super) type Records = BTreeMap<String, Record>;

/// An annotation's value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Envelope {
    version: u32,
    /// The Secret that holds the record. Here there is then only its nonce and uid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub companion: Option<String>,
    #[serde(flatten)]
    pub record: Record,
}

impl Envelope {
    /// The record, read from its companion if it has one.
    pub async fn open(self, cluster: &Cluster, object: &Object, manager: &str) -> Result<Record, Error> {
        let Some(target) = self.companion.map(|name| companion(object, &name)) else { return Ok(self.record) };
        let secret =
            cluster.get(&target).await?.ok_or_else(|| unreadable(object, manager, format!("{target} is gone")))?;
        let packed = secret.json()["data"][COMPANION_KEY].as_str().and_then(|text| STANDARD.decode(text).ok());
        let unpacked = packed.and_then(|bytes| serde_json::from_reader(GzDecoder::new(bytes.as_slice())).ok());
        unpacked.ok_or_else(|| unreadable(object, manager, format!("{target} is damaged")))
    }
}

pub(super) fn annotation_path(manager: &str) -> Path {
    Path::fields(&["metadata", "annotations", &format!("{ANNOTATION_PREFIX}{manager}")])
}

fn unreadable(object: &Object, manager: &str, problem: impl Into<String>) -> Error {
    Error::Record { object: object.reference().into(), manager: manager.to_owned(), problem: problem.into() }
}

fn envelopes(object: &Object) -> impl Iterator<Item = (&str, Result<Envelope, Error>)> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let all = object.annotations().filter_map(|(key, text)| Some((key.strip_prefix(ANNOTATION_PREFIX)?, text)));
    let all = all.map(|(manager, text)| {
        let envelope = match serde_json::from_str::<Versioned>(text) {
            Ok(Versioned { version }) if version > VERSION => Err("a newer kubesync wrote it; upgrade the provider"),
            _ => serde_json::from_str::<Envelope>(text).map_err(|_| "it is damaged"),
        };
        (manager, envelope.map_err(|problem| unreadable(object, manager, problem)))
    });
    all.filter(|(_, envelope)| !envelope.as_ref().is_ok_and(|envelope| envelope.record.uid != object.uid()))
}

fn companion(object: &Object, name: &str) -> ObjectRef {
    ObjectRef::new("v1", "Secret", object.namespace().or(Some("default")), name)
}

fn companion_label(object: &Object, manager: &str) -> String {
    Digest::of(Some(&json!([object.uid(), manager]))).as_str().to_owned()
}

/// The names of the companions that the object points to.
pub(super) fn companions(object: &Object) -> Vec<String> {
    envelopes(object).filter_map(|(_, envelope)| envelope.ok()?.companion).collect()
}

/// The manager's annotation, which holds nothing secret.
pub(super) fn envelope(object: &Object, manager: &str) -> Option<Envelope> {
    envelopes(object).find(|(name, _)| *name == manager)?.1.ok()
}

/// Reads the records of all patches, or of `only` one.
pub(super) async fn load(cluster: &Cluster, object: &Object, only: Option<&str>) -> Result<Records, Error> {
    let mut records = Records::new();
    let wanted: Vec<_> = envelopes(object).filter(|(manager, _)| only.is_none_or(|only| only == *manager)).collect();
    for (manager, envelope) in wanted {
        records.insert(manager.to_owned(), envelope?.open(cluster, object, manager).await?);
    }
    Ok(records)
}

/// Puts a record into the object that is about to be written, or takes it out.
///
/// A companion is written at once under a new name, so the object's present annotation stays true until it changes.
pub(super) async fn save(
    cluster: &Cluster,
    object: &mut Object,
    manager: &str,
    record: Option<&Record>,
    writer: &Identity,
) -> Result<(), Error> {
    let path = annotation_path(manager);
    path.remove(object.json_mut());
    let Some(record) = record else { return Ok(()) };
    // A provider that knows only version 1 can go on sharing an object whose records need no more.
    let version = if record.items.is_empty() { 1 } else { VERSION };
    let mut text = json!(Envelope { version, companion: None, record: record.clone() }).to_string();
    let used: usize = object.annotations().map(|(key, value)| key.len() + value.len()).sum();
    if object.is_secret() || text.len() > MAX_INLINE_BYTES || used + text.len() > MAX_ANNOTATIONS_BYTES {
        let name = format!("{COMPANION_PREFIX}{:016x}", fastrand::u64(..));
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let packed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
        let packed = packed.map_err(|error| unreadable(object, manager, error.to_string()))?;

        let mut secret = Object::new(&companion(object, &name));
        secret.set_label(COMPANION_LABEL, companion_label(object, &writer.manager));
        secret.set_annotation(NONCE, writer.nonce.to_string());
        let json = secret.json_mut();
        json["type"] = COMPANION_TYPE.into();
        json["data"][COMPANION_KEY] = STANDARD.encode(packed).into();
        json["metadata"]["ownerReferences"] = json!([{ "apiVersion": object.api_version(), "kind": object.kind(), "name": object.name(), "uid": object.uid() }]);
        cluster.apply(&secret, Apply::by(&writer.manager)).await?;

        let record = Record { nonce: record.nonce.clone(), uid: record.uid.clone(), ..Record::default() };
        text = json!(Envelope { version, companion: Some(name), record }).to_string();
    }
    path.set(object.json_mut(), text.into());
    Ok(())
}

/// Deletes the companions that the object does not point to: those in `superseded`, and all that `writer` made.
pub(super) async fn sweep(
    cluster: &Cluster,
    object: &Object,
    writer: &Identity,
    mut superseded: Vec<String>,
) -> Result<(), Error> {
    let labels = Some(format!("{COMPANION_LABEL}={}", companion_label(object, &writer.manager)));
    // A renamed resource has the same manager, and may be writing its first companion at this moment.
    let is_successors = |secret: &Object| {
        secret.annotation(NONCE).map(Nonce::from).is_some_and(|it| it != writer.nonce && it.is_from_this_run())
    };
    let selector = Selector { namespace: companion(object, "").namespace, labels, ..Selector::default() };
    match cluster.list_metadata(&cluster.kind("v1", "Secret").await?, &selector).await {
        Ok(made) => {
            superseded.extend(made.iter().filter(|it| !is_successors(it)).map(|secret| secret.name().to_owned()));
        }
        // Only what a killed apply left is missed then, and that goes with the object.
        Err(error) if error.code() == Some(403) => {}
        Err(error) => return Err(error.into()),
    }
    superseded.sort();
    superseded.dedup();
    let in_use = companions(object);
    for name in superseded.iter().filter(|name| !in_use.contains(name)) {
        if let Some(secret) = cluster.get(&companion(object, name)).await?.filter(|it| is_companion_of(it, object)) {
            // Any patch of the object may have written it, so its own nonce is the mark to expect.
            let mark = Mark::Resource(secret.annotation(NONCE).map_or_else(|| writer.nonce.clone(), Nonce::from));
            let uid = Some(secret.uid().to_owned());
            let claim = Claim { mark, history: History::Applied, uid, adopt: false, keep: None };
            deletion::start(cluster, &claim, &secret).await?;
        }
    }
    Ok(())
}

/// Anyone can copy a companion's label, or write another Secret's name into an annotation.
fn is_companion_of(secret: &Object, object: &Object) -> bool {
    secret.name().starts_with(COMPANION_PREFIX)
        && secret.json()["type"] == COMPANION_TYPE
        && secret.json()["metadata"]["ownerReferences"][0]["uid"] == object.uid()
}

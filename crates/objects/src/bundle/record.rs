//! What a bundle's files or chart last gave. It is kept in Secrets beside the inventory, and not in the state.

use std::io::BufReader;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Bundle, Error, inventory::Inventory};
use crate::{
    Apply, Nonce, Object, ObjectRef, Selector, deletion,
    owned::{Claim, MANAGER, Mark},
};

/// The label that names the bundle, by its ApplySet's ID.
const RENDERING_OF: &str = "kubesync.io/rendering-of";
const PARTS: &str = "kubesync.io/parts";
/// The Secret's type is this, and the version of the format.
const TYPE: &str = "kubesync.io/rendering.";
const VERSION: &str = "v1";
/// A Secret holds 1 MiB.
const PART_BYTES: usize = 900 << 10;

/// The objects of a bundle, as they are to be applied.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rendering {
    /// The members.
    pub members: Vec<Object>,
    /// A chart's hooks.
    pub hooks: Vec<Object>,
    /// The credentials among the chart's values, which a later plan must not show as old values.
    pub credentials: Vec<String>,
}

/// A [`Rendering`], compressed, with the ID that it is stored under.
#[derive(Clone)]
pub struct Record {
    /// It is random, since a digest would say something about the Secrets' values.
    pub id: String,
    packed: Vec<u8>,
}

impl Record {
    /// Compresses it.
    pub fn of(rendering: &Rendering) -> std::io::Result<Self> {
        let mut writer = std::io::BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
        serde_json::to_writer(&mut writer, rendering)?;
        Ok(Self { id: format!("{:012x}", fastrand::u64(..1 << 48)), packed: writer.into_inner()?.finish()? })
    }

    /// What it holds, unless it is damaged.
    pub fn unpack(&self) -> Option<Rendering> {
        serde_json::from_reader(BufReader::new(GzDecoder::new(self.packed.as_slice()))).ok()
    }
}

impl Bundle<'_> {
    /// The rendering that is stored under this ID, unless someone has deleted or damaged it.
    pub async fn rendering(&self, id: &str) -> Result<Option<Rendering>, Error> {
        let (mut record, mut part) = (Record { id: id.to_owned(), packed: Vec::new() }, 1);
        loop {
            let Some(secret) = self.cluster.get(&self.part(id, part)).await? else { return Ok(None) };
            if secret.json()["type"].as_str().and_then(|it| it.strip_prefix(TYPE)).is_some_and(|it| it != VERSION) {
                return Err(Error::NewerRendering(secret.reference().into()));
            }
            let encoded = secret.json()["data"]["gzip"].as_str().unwrap_or_default();
            if STANDARD.decode_vec(encoded, &mut record.packed).is_err() {
                return Ok(None);
            }
            if secret.annotation(PARTS).and_then(|count| count.parse().ok()).is_none_or(|count| part >= count) {
                return Ok(record.unpack());
            }
            part += 1;
        }
    }

    pub(super) async fn store(&self, record: &Record) -> Result<(), Error> {
        let parts = record.packed.chunks(PART_BYTES);
        for (part, bytes) in (1..).zip(parts.clone()) {
            let mut secret = Object::new(&self.part(&record.id, part));
            secret.set_label(RENDERING_OF, self.id());
            secret.set_annotation(PARTS, parts.len().to_string());
            self.record_mark().put_on(&mut secret);
            secret.json_mut()["type"] = format!("{TYPE}{VERSION}").into();
            secret.json_mut()["data"] = json!({ "gzip": STANDARD.encode(bytes) });
            self.cluster.apply(&secret, Apply::by(MANAGER)).await?;
        }
        Ok(())
    }

    /// Deletes the bundle's stored renderings, except those with these IDs.
    pub(super) async fn sweep(&self, spared: &[&str]) -> Result<(), Error> {
        let (namespace, labels) = (Some(self.namespace.to_owned()), Some(format!("{RENDERING_OF}={}", self.id())));
        let kind = self.cluster.kind("v1", "Secret").await?;
        let secrets = self.cluster.list_metadata(&kind, &Selector { namespace, labels, ..Selector::default() }).await?;
        let is_spared = |secret: &Object| secret.name().rsplit('.').nth(1).is_some_and(|id| spared.contains(&id));
        for secret in secrets.iter().filter(|secret| !is_spared(secret)) {
            deletion::start(self.cluster, &Claim::by_mark(self.record_mark()), secret).await?;
        }
        Ok(())
    }

    fn part(&self, id: &str, part: usize) -> ObjectRef {
        ObjectRef::new("v1", "Secret", Some(self.namespace), &format!("kubesync-{}.{id}.{part}", self.name))
    }

    fn record_mark(&self) -> Mark {
        Mark::Resource(Nonce::from(format!("rendering-of-{}", self.id()).as_str()))
    }

    /// The ID of its ApplySet.
    pub(super) fn id(&self) -> String {
        Inventory::empty(self.name, self.namespace).id()
    }
}

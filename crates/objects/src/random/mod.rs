//! Keeps the values that a chart makes up, such as passwords and certificates, from changing at each upgrade.
//!
//! What differs between two renderings of the same inputs is random. Each such part gets the text that stood in its
//! place before. The rest of the field comes from the new rendering, so a change beside a password is not lost.

mod parts;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::Value;

use self::parts::{BCRYPT, PEM, SHORTEST_PASSWORD, Text};
use crate::{Object, ObjectId, Path, Step, diff::differences};

/// How PEM begins in base64, as in a `caBundle`.
const ENCODED_PEM: &str = "LS0tLS1CRUdJTi";

/// How many more renderings tell a change from chance. The last character of base64 has as few as four values, and
/// agrees in twelve renderings once in four million times.
pub const MORE_SAMPLES: usize = 10;

/// The fields in which two renderings differ.
#[derive(Default)]
pub struct Randomness {
    fields: Vec<Field>,
}

struct Field {
    position: usize,
    path: Path,
    is_encoded: bool,
    /// None for what is not text.
    text: Option<Text>,
}

/// What has become of the random fields.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Settled {
    /// These have their earlier values.
    pub kept: BTreeSet<(ObjectId, Path)>,
    /// These have new ones, and will have others in the next rendering.
    pub fresh: BTreeSet<(ObjectId, Path)>,
}

impl Randomness {
    /// Compares two renderings.
    pub fn between(first: &[Object], second: &[Object]) -> Self {
        let mut found = Self::default();
        let second = Namesakes::among(second);
        for (position, one) in first.iter().enumerate() {
            let Some(other) = second.of(first, position) else { continue };
            for difference in differences(one, other) {
                let mut add = |path: Path, values: [Option<&Value>; 2]| {
                    let texts = values[0].and_then(Value::as_str).zip(values[1].and_then(Value::as_str));
                    let may_be_encoded = (one.is_secret() && path.starts_with_fields(&["data"]))
                        || texts.is_some_and(|(text, _)| text.starts_with(ENCODED_PEM));
                    let decoded = texts.filter(|_| may_be_encoded).and_then(|(a, b)| decode(a).zip(decode(b)));
                    let texts = decoded.as_ref().map(|(a, b)| (a.as_str(), b.as_str())).or(texts);
                    let text = texts.map(|(text, other)| Text::new(text, other));
                    found.fields.push(Field { position, path, is_encoded: decoded.is_some(), text });
                };
                match (difference.old, difference.new) {
                    // Such as a container's arguments.
                    (Some(Value::Array(items)), Some(Value::Array(others))) if items.len() == others.len() => {
                        for (index, (item, other)) in items.iter().zip(others).enumerate().filter(|(_, (a, b))| a != b)
                        {
                            add(difference.path.join(Step::Index(index)), [Some(item), Some(other)]);
                        }
                    }
                    (one, other) => add(difference.path, [one, other]),
                }
            }
        }
        found
    }

    /// The positions of the objects that have a random field.
    pub fn positions(&self) -> BTreeSet<usize> {
        self.fields.iter().map(|field| field.position).collect()
    }

    /// Whether an earlier value begins or ends unlike the renderings so far. Either the chart's inputs have changed
    /// it, or the renderings agree by chance; more samples tell which.
    pub fn is_in_doubt(&self, earlier: &HashMap<usize, Object>) -> bool {
        let mut texts = self.fields.iter().filter_map(|field| field.text.as_ref().zip(field.earlier_text(earlier)));
        texts.any(|(text, old)| text.seems_changed(&old))
    }

    /// Takes in one more rendering of the inputs that gave `first`.
    pub fn add_sample(&mut self, first: &[Object], sample: &[Object]) {
        let sample = Namesakes::among(sample);
        for field in &mut self.fields {
            let other = sample.of(first, field.position).and_then(|object| field.path.get(object.json()));
            if let (Some(other), Some(text)) = (other.and_then(|it| field.read(it)), &mut field.text) {
                text.add_sample(other);
            }
        }
    }

    /// Gives the first rendering the values that the objects had before. `earlier` has those by position.
    pub fn settle(&self, objects: &mut [Object], earlier: &HashMap<usize, Object>) -> Settled {
        let (replacements, mut settled) = (self.replacements(earlier), Settled::default());
        for field in &self.fields {
            let object = &mut objects[field.position];
            let (value, is_kept) = match &field.text {
                Some(text) => {
                    let (text, is_whole) = text.with(&replacements);
                    (Some(if field.is_encoded { STANDARD.encode(text) } else { text }.into()), is_whole)
                }
                None => (field.earlier(earlier).cloned(), field.earlier(earlier).is_some()),
            };
            if let Some((slot, value)) = field.path.get_mut(object.json_mut()).zip(value) {
                *slot = value;
            }
            if is_kept { &mut settled.kept } else { &mut settled.fresh }.insert((object.id(), field.path.clone()));
        }
        settled
    }

    /// The earlier text of each random part that can keep it. One password may stand in several fields.
    fn replacements(&self, earlier: &HashMap<usize, Object>) -> HashMap<&str, String> {
        let mut replacements = HashMap::new();
        for field in &self.fields {
            let old = field.earlier_text(earlier);
            for (part, before) in field.text.iter().zip(&old).flat_map(|(text, old)| text.counterparts(old)) {
                replacements.entry(part).or_insert_with(|| before.to_owned());
            }
        }
        let parts: BTreeSet<_> = self.fields.iter().flat_map(|field| &field.text).flat_map(Text::parts).collect();
        // Keys and certificates fit only each other, so a new one, or one on other terms, renews them all.
        let is_renewed = |part: &&str| {
            part.contains(PEM) && replacements.get(part).is_none_or(|old| parts::terms(old) != parts::terms(part))
        };
        let renews_certificates = parts.iter().any(is_renewed);
        // A hash is random by its salt alone if it is that of the user's password, which may have changed.
        let hashes_a_kept_password = |hash: &str| {
            let mut passwords =
                parts.iter().filter(|part| replacements.contains_key(*part) && !part.contains(['\n', '$']));
            passwords.any(|password| bcrypt::verify(password, hash).unwrap_or(false))
        };
        let renewed: Vec<_> = (parts.iter().copied())
            .filter(|part| {
                (renews_certificates && part.contains(PEM))
                    || (part.starts_with(BCRYPT) && !hashes_a_kept_password(part))
            })
            .collect();
        replacements.retain(|part, _| !renewed.contains(part));
        let rebuilt: Vec<_> = parts.iter().filter_map(|part| Some((*part, rebuild(part, &replacements)?))).collect();
        replacements.extend(rebuilt);
        replacements
    }
}

impl Field {
    /// Random labels and annotations are checksums, or are there to restart pods, so they must change.
    fn earlier<'a>(&self, earlier: &'a HashMap<usize, Object>) -> Option<&'a Value> {
        let is_metadata = self.path.0.contains(&Step::field("metadata"));
        self.path.get(earlier.get(&self.position).filter(|_| !is_metadata)?.json())
    }

    fn earlier_text(&self, earlier: &HashMap<usize, Object>) -> Option<String> {
        self.read(self.earlier(earlier)?)
    }

    fn read(&self, value: &Value) -> Option<String> {
        let text = value.as_str()?;
        if self.is_encoded { decode(text) } else { Some(text.to_owned()) }
    }
}

/// Finds the objects of one rendering in another.
struct Namesakes<'a> {
    objects: &'a [Object],
    by_id: HashMap<ObjectId, &'a Object>,
}

impl<'a> Namesakes<'a> {
    fn among(objects: &'a [Object]) -> Self {
        Self { objects, by_id: objects.iter().map(|object| (object.id(), object)).collect() }
    }

    fn of(&self, first: &[Object], position: usize) -> Option<&'a Object> {
        let id = first[position].id();
        // Several hooks may have one name.
        self.objects.get(position).filter(|other| other.id() == id).or_else(|| self.by_id.get(&id).copied())
    }
}

/// A part that holds another, as is or in base64, gets that one's earlier text. The rest of it may have changed.
fn rebuild(part: &str, replacements: &HashMap<&str, String>) -> Option<String> {
    let replace = |text: &str| {
        let is_within = |inner: &&str| **inner != *part && inner.len() >= SHORTEST_PASSWORD && text.contains(*inner);
        let within: BTreeSet<_> = replacements.keys().copied().filter(is_within).collect();
        let replaced = within.iter().fold(text.to_owned(), |text, inner| text.replace(inner, &replacements[inner]));
        (!within.is_empty()).then_some(replaced)
    };
    replace(part).or_else(|| Some(STANDARD.encode(replace(&decode(part)?)?)))
}

fn decode(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}

//! Keeps the values of Secrets out of everything that people read.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{InvalidObject, Object, Path};

/// What stands in for a Secret's value.
pub const HIDDEN: &str = "(hidden)";
/// Where `kubectl apply` keeps a copy of the whole object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const MAX_SHOWN: usize = 120;
/// Text that has this many of the first bytes of a value is taken for that value.
const MIN_START: usize = 24;

impl Object {
    /// Whether it is a Secret.
    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Moves a Secret's `stringData` into `data`.
    ///
    /// The server would do that too, but it records the ownership under `stringData`, and then never removes a key.
    pub fn fold_string_data(&mut self) -> Result<(), InvalidObject> {
        if self.is_secret() { fold_string_data(self.json_mut()) } else { Ok(()) }
    }

    /// A Secret's values that are text.
    pub fn secret_texts(&self) -> std::collections::BTreeMap<String, String> {
        let text = |value: &Value| String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok();
        let entries = self.json()["data"].as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect()
    }

    /// A copy that is safe to print: a Secret keeps its keys and loses its values.
    pub fn redacted(&self) -> Value {
        let mut json = self.json().clone();
        if self.is_secret() {
            for field in ["data", "stringData"] {
                match json.get_mut(field) {
                    Some(Value::Object(map)) => map.values_mut().for_each(|value| *value = HIDDEN.into()),
                    Some(other) => *other = HIDDEN.into(),
                    None => {}
                }
            }
            if let Some(copy) = json.pointer_mut("/metadata/annotations").and_then(|all| all.get_mut(LAST_APPLIED)) {
                *copy = HIDDEN.into();
            }
        }
        json
    }

    /// A short rendering of a value found at `path` in this object, that is safe to print.
    pub fn show(&self, path: &Path, value: &Value) -> String {
        self.show_up_to(MAX_SHOWN, path, value)
    }

    /// Like [`Self::show`], with room for that many characters.
    pub fn show_up_to(&self, limit: usize, path: &Path, value: &Value) -> String {
        let harmless = path.starts_with_fields(&["metadata", "labels"]) || path.starts_with_fields(&["type"]);
        if self.is_secret() && !harmless {
            return HIDDEN.to_owned();
        }
        let text = value.to_string();
        match text.char_indices().nth(limit) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }

    /// Removes this Secret's values from a message, such as a server's or a webhook's.
    pub fn scrub(&self, message: &str) -> String {
        self.scrubber()(message)
    }

    /// [`Self::scrub`] for many messages.
    pub fn scrubber(&self) -> impl Fn(&str) -> String + use<> {
        let mut spellings = Vec::new();
        let maps = ["data", "stringData"].into_iter().filter_map(|field| self.json()[field].as_object());
        for value in maps.filter(|_| self.is_secret()).flat_map(|map| map.values()) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            spellings.extend(STANDARD.decode(&text).ok().and_then(|bytes| String::from_utf8(bytes).ok()));
            spellings.extend([STANDARD.encode(&text), text]);
        }
        spellings.extend(spellings.clone().iter().map(|text| text.escape_default().to_string()));
        spellings.sort_by(|a, b| (b.len(), a).cmp(&(a.len(), b)));
        spellings.dedup();
        move |message| {
            spellings.iter().fold(message.to_owned(), |message, text| match text.len() {
                0 => message,
                // A very short value would also match parts of words, so it is hidden only where it is quoted.
                1..4 => message.replace(&format!("\"{text}\""), HIDDEN),
                _ if !message.contains(&text[..text.ceil_char_boundary(MIN_START)]) => message,
                _ => hide_starts(&message.replace(text, HIDDEN), text),
            })
        }
    }
}

/// Hides what is left of a value that was cut short.
fn hide_starts(message: &str, value: &str) -> String {
    let start = &value[..value.ceil_char_boundary(MIN_START)];
    let (mut hidden, mut rest) = (String::new(), message);
    while let Some(at) = rest.find(start).filter(|_| start != value) {
        let same = rest[at..].chars().zip(value.chars()).take_while(|(found, wanted)| found == wanted);
        hidden.extend([&rest[..at], HIDDEN]);
        rest = &rest[at + same.map(|(found, _)| found.len_utf8()).sum::<usize>()..];
    }
    hidden + rest
}

/// [`Object::fold_string_data`] for all or part of a Secret. A null stays a null.
pub(crate) fn fold_string_data(secret: &mut Value) -> Result<(), InvalidObject> {
    for field in ["data", "stringData"] {
        let entries = match &secret[field] {
            Value::Null => continue,
            Value::Object(entries) => entries,
            _ => return Err(InvalidObject::WrongType(field.to_owned(), "a map")),
        };
        for (key, value) in entries {
            let wanted = match value {
                Value::String(text) if field == "data" && STANDARD.decode(text.replace(['\r', '\n'], "")).is_err() => {
                    "base64; plain text belongs in stringData"
                }
                Value::String(_) | Value::Null => continue,
                _ => "a string; put it in quotes",
            };
            return Err(InvalidObject::WrongType(format!("{field}.{key}"), wanted));
        }
    }
    if let Some(Value::Object(entries)) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) {
        for (key, value) in entries {
            secret["data"][key] = value.as_str().map(|text| STANDARD.encode(text)).into();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(fields: &Value) -> Object {
        let mut json = fields.clone();
        (json["apiVersion"], json["kind"], json["metadata"]["name"]) = (json!("v1"), json!("Secret"), json!("s"));
        json.try_into().unwrap()
    }

    #[test]
    fn string_data_wins_over_data() {
        let mut object = secret(&json!({ "data": { "a": "b2xk", "b": "b2xk" }, "stringData": { "a": "new" } }));
        object.fold_string_data().unwrap();
        assert_eq!(object, secret(&json!({ "data": { "a": "bmV3", "b": "b2xk" } })));
    }

    #[test]
    fn a_bad_value_is_named_by_its_key_only() {
        let error = |fields| secret(&fields).fold_string_data().unwrap_err().to_string();
        assert_eq!(
            error(json!({ "stringData": { "pin": 1234 } })),
            "stringData.pin must be a string; put it in quotes"
        );
        assert_eq!(
            error(json!({ "data": { "a": "hunter2!" } })),
            "data.a must be base64; plain text belongs in stringData"
        );
    }

    #[test]
    fn no_spelling_of_a_value_is_printed() {
        let annotations = json!({ LAST_APPLIED: "aHVudGVyMg==" });
        let object = secret(&json!({ "data": { "a": "aHVudGVyMg==" }, "metadata": { "annotations": annotations } }));
        assert_eq!(object.scrub("got hunter2, or aHVudGVyMg=="), "got (hidden), or (hidden)");
        assert!(!format!("{object:?} {}", object.redacted()).contains("aHVu"));
    }
}

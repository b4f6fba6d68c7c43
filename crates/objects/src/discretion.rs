//! Keeps credentials out of the values that a plan shows.
//!
//! Terraform does not tell a provider what the user has marked sensitive, so names and known values have to.

use std::collections::BTreeSet;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{Object, Path, Step, secret::HIDDEN};

/// A shorter text is as likely to be a word, or a part of one.
const SHORTEST: usize = 6;

/// What must not be shown.
#[derive(Default)]
pub struct Discretion {
    hides_all: bool,
    texts: BTreeSet<String>,
}

/// Whether a field or a variable of this name holds a credential, and not just the name or the place of one.
pub fn names_a_credential(name: &str) -> bool {
    const TELLING: [&str; 9] =
        ["pass", "pwd", "secret", "token", "credential", "apikey", "accesskey", "privatekey", "authorization"];
    const HARMLESS_ENDS: [&str; 5] = ["name", "ref", "path", "file", "existingsecret"];
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect();
    TELLING.iter().any(|word| name.contains(word)) && !HARMLESS_ENDS.iter().any(|end| name.ends_with(end))
}

/// The texts in a tree of values: all of them, or else those whose names tell.
pub fn credentials_in(value: &Value, all: bool) -> Vec<String> {
    match value {
        Value::String(text) if all => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(|item| credentials_in(item, all)).collect(),
        Value::Object(fields) => {
            let tells = |name: &str, field: &Value| all || (field.is_string() && names_a_credential(name));
            fields.iter().flat_map(|(name, field)| credentials_in(field, tells(name, field))).collect()
        }
        _ => Vec::new(),
    }
}

impl Discretion {
    /// One that shows no value at all, or else hides what looks like a credential.
    pub fn hiding_all(hides_all: bool) -> Self {
        Self { hides_all, ..Self::default() }
    }

    /// Hides these texts wherever they stand, in base64 too.
    pub fn hide(&mut self, texts: impl IntoIterator<Item = String>) {
        for text in texts {
            self.texts.extend((text.len() >= SHORTEST).then(|| STANDARD.encode(&text)));
            self.texts.extend(text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST).map(str::to_owned));
        }
    }

    /// Hides the values of the Secrets among these objects, in other objects too.
    pub fn hide_secrets<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        self.hide(objects.into_iter().filter(|it| it.is_secret()).flat_map(|it| it.secret_texts().into_values()));
    }

    /// The message without the texts that are known to be credentials.
    pub fn scrub(&self, message: &str) -> String {
        let mut known: Vec<_> = self.texts.iter().filter(|text| message.contains(*text)).collect();
        // One may be a part of another.
        known.sort_by_key(|text| std::cmp::Reverse(text.len()));
        known.into_iter().fold(message.to_owned(), |message, text| message.replace(text, HIDDEN))
    }

    /// The value at this path of the object, as it may be shown.
    pub fn redact(&self, object: &Object, path: &Path, value: &Value) -> Value {
        let is_harmless = path.starts_with_fields(&["metadata", "labels"]) || path.starts_with_fields(&["type"]);
        let name = match &path.0[..] {
            [.., Step::Key(item), Step::Field(field)] if field == "value" => item.get("name").and_then(Value::as_str),
            [.., Step::Field(field)] | [.., Step::Field(field), Step::Index(_)] => Some(field.as_str()),
            _ => None,
        };
        self.within(name.unwrap_or_default(), value, self.hides_all || (object.is_secret() && !is_harmless))
    }

    fn within(&self, name: &str, value: &Value, hides_all: bool) -> Value {
        match value {
            Value::Object(fields) => {
                let variable = value["name"].as_str();
                let redact = |(field, inner): (&String, &Value)| {
                    let name = variable.filter(|_| field == "value").unwrap_or(field);
                    (field.clone(), self.within(name, inner, hides_all))
                };
                fields.iter().map(redact).collect()
            }
            Value::Array(items) => {
                let redact = |(before, item): (&Value, &Value)| {
                    let flag = before.as_str().filter(|it| it.starts_with('-') && !it.contains('='));
                    let is_flag = item.as_str().is_some_and(|it| it.starts_with("--"));
                    self.within(flag.filter(|_| !is_flag).unwrap_or(name), item, hides_all)
                };
                std::iter::once(&Value::Null).chain(items).zip(items).map(redact).collect()
            }
            _ if hides_all => HIDDEN.into(),
            Value::String(_) | Value::Number(_) if names_a_credential(name) => HIDDEN.into(),
            Value::String(text) => text.split_inclusive('\n').map(|line| self.line(line)).collect::<String>().into(),
            _ => value.clone(),
        }
    }

    /// A line of a configuration file, a flag or a URL.
    fn line(&self, line: &str) -> String {
        let line = self.scrub(line);
        let end = line.trim_end().len();
        let setting = line[..end].match_indices([':', '=']).find_map(|(at, _)| {
            let name = line[..at].trim_end().rsplit([' ', ',', ';', '&', '?', '{', '/']).next()?;
            let value = line[at + 1..end].trim_start();
            (names_a_credential(name) && !value.is_empty()).then(|| end - value.len()..end)
        });
        let login = || {
            let start = line.find("://")? + 3;
            let (login, _) = line[start..].split(['/', ' ']).next()?.rsplit_once('@')?;
            Some(start..start + login.len())
        };
        let mut shown = line.clone();
        let mut hidden: Vec<_> =
            login().filter(|it| setting.as_ref().is_none_or(|set| it.end < set.start)).into_iter().collect();
        hidden.extend(setting);
        hidden.into_iter().rev().for_each(|range| shown.replace_range(range, HIDDEN));
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ObjectRef, yaml::first_document};

    #[rstest::rstest]
    #[case(
        "{key: a, secretName: b, automountServiceAccountToken: true}",
        "{key: a, secretName: b, automountServiceAccountToken: true}"
    )]
    #[case(
        "{api_key: a, env: [{name: DB_PASSWORD, value: b}]}",
        "{api_key: (hidden), env: [{name: DB_PASSWORD, value: (hidden)}]}"
    )]
    #[case("{args: [--token=a, --port=1]}", "{args: [--token=(hidden), --port=1]}")]
    #[case(r#"{file: "user: a\npassword: b\nport: 1"}"#, r#"{file: "user: a\npassword: (hidden)\nport: 1"}"#)]
    #[case("{url: 'db://a:b@host/x?token=c'}", "{url: 'db://(hidden)@host/x?token=(hidden)'}")]
    #[case("{args: [--password, a, --port, '1']}", "{args: [--password, (hidden), --port, '1']}")]
    #[case("{args: [--no-token, --quiet]}", "{args: [--no-token, --quiet]}")]
    #[case("{tokens: [a], password: 123456}", "{tokens: [(hidden)], password: (hidden)}")]
    #[case("{note: A9-hunter2-7Q}", "{note: (hidden)}")]
    #[case("{note: it is hunter2}", "{note: it is (hidden)}")]
    fn credentials_are_told_by_their_names_and_their_values(#[case] value: &str, #[case] shown: &str) {
        let (mut discretion, object) = (Discretion::default(), Object::new(&ObjectRef::new("v1", "Pod", None, "a")));
        discretion.hide(["hunter2", "A9-hunter2-7Q"].map(str::to_owned));
        let redacted = discretion.redact(&object, &Path::fields(&["spec"]), &first_document(value).unwrap());
        assert_eq!(redacted, first_document(shown).unwrap());
    }
}

//! Apply-time mutation: fields that are filled in from other objects just before the write.

use jsonpath_rust::{JsonPath as _, query::queryable::Queryable as _};
use kubesync_objects::{Object, ObjectId, yaml};
use serde::Deserialize;
use serde_json::Value;

const ANNOTATION: &str = "config.kubernetes.io/apply-time-mutation";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the annotation {ANNOTATION} is not a list of substitutions: {0}")]
    Malformed(String),
    #[error("{path:?} in the annotation {ANNOTATION} is not a JSONPath")]
    BadPath { path: String },
    #[error("{path} in the annotation {ANNOTATION} must match one field of {object}, and matches {count}")]
    NotOneField { path: String, object: Box<ObjectId>, count: usize },
    #[error("the token {token:?} cannot be replaced in {path}, which is not text")]
    NotText { token: String, path: String },
}

/// Copies one field of another object.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Substitution {
    source_ref: Reference,
    source_path: String,
    target_path: String,
    /// The part of the target's text to replace. Without one, the whole field is.
    token: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_version: String,
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

/// The substitutions that the object asks for, in order.
pub fn substitutions(object: &Object) -> Result<Vec<Substitution>, Error> {
    let Some(text) = object.annotation(ANNOTATION) else { return Ok(Vec::new()) };
    let documents: Vec<Vec<Substitution>> = yaml::read(text).map_err(|error| Error::Malformed(error.to_string()))?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

impl Substitution {
    /// The object to copy from. As in Config Sync, its namespace is not taken from the target's.
    pub fn source(&self) -> ObjectId {
        let Reference { api_version, group, kind, namespace, name } = &self.source_ref;
        let of_version = api_version.split_once('/').map_or("", |(group, _)| group);
        ObjectId {
            group: if group.is_empty() { of_version } else { group }.to_owned(),
            kind: kind.clone(),
            namespace: Some(namespace.clone()).filter(|namespace| !namespace.is_empty()),
            name: name.clone(),
        }
    }

    /// Fills in the target's field, which must exist. No error shows a value, since it may be a Secret's.
    pub fn perform(&self, source: &Object, target: &mut Object) -> Result<(), Error> {
        let (value, _) = find(source, &self.source_path)?;
        let (old, place) = find(target, &self.target_path)?;
        let new = match (old, value) {
            _ if self.token.is_empty() => value.clone(),
            (Value::String(text), Value::String(value)) => text.replace(&self.token, value).into(),
            (Value::String(text), value) => text.replace(&self.token, &value.to_string()).into(),
            _ => return Err(Error::NotText { token: self.token.clone(), path: self.target_path.clone() }),
        };
        let field = target.json_mut().reference_mut(place);
        *field.ok_or_else(|| Error::BadPath { path: self.target_path.clone() })? = new;
        Ok(())
    }
}

/// The one value that the path matches, and a path to it without filters.
fn find<'a>(object: &'a Object, path: &str) -> Result<(&'a Value, String), Error> {
    let found = object.json().query_with_path(&standard(path)).map_err(|_| Error::BadPath { path: path.to_owned() })?;
    match <[_; 1]>::try_from(found) {
        Ok([one]) => Ok((one.val, one.path)),
        Err(all) => Err(Error::NotOneField { path: path.to_owned(), object: object.id().into(), count: all.len() }),
    }
}

/// Config Sync takes any name after a dot, such as `$.data.db-host`. The standard wants that in brackets.
fn standard(path: &str) -> String {
    let (mut out, mut rest, mut depth) = (String::new(), path, 0_usize);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        let name = rest.split(['.', '[']).next().unwrap_or_default();
        if next == '.' && depth == 0 && !["", "*"].contains(&name) {
            out.extend([if out.ends_with('.') { ".['" } else { "['" }, name, "']"]);
            rest = &rest[name.len()..];
        } else {
            depth = (depth + usize::from(next == '[')).saturating_sub(usize::from(next == ']'));
            out.push(next);
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn mutate(source_path: &str, target_path: &str, token: &str) -> Result<Value, Error> {
        let object = |spec| {
            Object::try_from(json!({ "apiVersion": "a/v1", "kind": "K", "metadata": { "name": "n" }, "spec": spec }))
        };
        let ports = json!([{ "name": "a.b", "port": 1 }, { "name": "c", "port": 2 }]);
        let source = object(json!({ "db-host": "db", "a/b.c": true, "ports": ports })).unwrap();
        let mut target = object(json!({ "a/b.c": "X:X", "list": [{ "id": "k", "n": 0 }] })).unwrap();
        let [source_path, target_path, token] = [source_path, target_path, token].map(str::to_owned);
        Substitution { source_path, target_path, token, ..Substitution::default() }.perform(&source, &mut target)?;
        Ok(json!([target.json()["spec"]["a/b.c"], target.json()["spec"]["list"][0]["n"]]))
    }

    #[rstest]
    #[case("$.spec.db-host", "$.spec['a/b.c']", "X", json!(["db:db", 0]))]
    #[case("$..db-host", r#"$.spec["a/b.c"]"#, "absent", json!(["X:X", 0]))]
    #[case("$.spec['a/b.c']", "$.spec['a/b.c']", "X", json!(["true:true", 0]))]
    #[case("$.spec.ports[?(@.name=='a.b')].port", r#"$.spec.list[?(@.id=="k")].n"#, "", json!(["X:X", 1]))]
    #[case("$.spec.ports[1]", "$.spec.list[0].n", "", json!(["X:X", { "name": "c", "port": 2 }]))]
    fn a_field_or_a_token_is_replaced(#[case] from: &str, #[case] to: &str, #[case] token: &str, #[case] spec: Value) {
        assert_eq!(mutate(from, to, token), Ok(spec));
    }

    #[rstest]
    #[case("$.spec.ports[*].port", "$.spec.list", "", "matches 2")]
    #[case("$.spec.db-host", "$.spec.new", "", "matches 0")]
    #[case("", "$.spec.list", "", "not a JSONPath")]
    #[case("$.spec.db-host", "$.spec.list", "X", "not text")]
    fn each_path_must_match_one_fitting_field(
        #[case] from: &str,
        #[case] to: &str,
        #[case] token: &str,
        #[case] words: &str,
    ) {
        let message = mutate(from, to, token).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

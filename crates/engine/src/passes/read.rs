//! From files to objects. Config Sync cuts a file at every line that starts with `---`, and reads each part alone.

use std::{borrow::Cow, sync::Arc};

use kubesync_api::{
    keys::LOCAL_CONFIG,
    sync::{ErrorResource, Gvk},
};
use kubesync_objects::{Object, yaml};
use serde_json::{Map, Value};

use super::{
    Code, Fault, Files, Manifest, Place, fault,
    kinds::CONFIG_MANAGEMENT,
    manifest::{Document, Origin},
};

/// The objects in the files, without those that are only for local tools.
pub fn read(files: &Files) -> Result<Vec<Manifest>, Vec<Fault>> {
    let mut reader = Reader::default();
    for (path, content) in files.iter() {
        match documents(&path.to_string_lossy(), &files.inner_path(path).to_string_lossy(), content) {
            Ok(documents) => {
                for (document, json) in documents.into_iter().filter(|(_, json)| !is_local(json)) {
                    reader.add(json, Origin { document: Arc::new(document), item: Vec::new() });
                }
            }
            Err(fault) => reader.faults.push(fault),
        }
    }
    fault::refuse(reader.faults).map(|()| reader.manifests)
}

/// The documents of a file. The first that cannot be parsed hides the others.
fn documents(path: &str, inner_path: &str, content: &[u8]) -> Result<Vec<(Document, Value)>, Fault> {
    let text = String::from_utf8_lossy(content);
    let (is_damaged, is_json) = (matches!(text, Cow::Owned(_)), path.rsplit('.').next() == Some("json"));
    // Config Sync stumbles over a byte-order mark; reading past it is a listed difference.
    let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let body = text.strip_prefix("---").unwrap_or(&text);
    let parts: Vec<_> = if is_json { vec![&*text] } else { body.split("\n---").collect() };
    let (mut documents, mut lines_before) = (Vec::new(), 0);
    for part in parts {
        let unreadable = |line: Option<u64>, message: &str| {
            Fault::in_file(Code::Unreadable, path, Some(lines_before + line.unwrap_or(1)), message)
        };
        let is_empty = if is_json { part.is_empty() } else { is_blank(part) };
        if !is_empty {
            if is_damaged && !is_json && part.contains('\u{fffd}') {
                let line = part.lines().zip(1..).find(|(text, _)| text.contains('\u{fffd}')).map(|(_, line)| line);
                return Err(unreadable(line, "the file is not UTF-8; save it in that encoding"));
            }
            let json = parse(part, is_json).map_err(|error| unreadable(error.line, &error.problem.to_string()))?;
            if let Some((field, message)) = untyped(&json) {
                return Err(unreadable(yaml::Lines::of(part).map(|lines| lines.at(&[field])), message));
            }
            let [path, inner_path, text] = [path, inner_path, part].map(str::to_owned);
            documents
                .push((Document { path, inner_path, lines_before, text, lines: std::sync::OnceLock::new() }, json));
        }
        lines_before += part.matches('\n').count() as u64 + 1;
    }
    Ok(documents)
}

fn is_blank(part: &str) -> bool {
    part.split('\n').map(str::trim_start).all(|line| line.is_empty() || line.starts_with('#'))
}

/// A `.json` file, and any document that starts with `{`, is JSON and never YAML.
fn parse(part: &str, is_json_file: bool) -> Result<Value, yaml::Error> {
    if !is_json_file && !part.trim_start().starts_with('{') {
        return parse_yaml(part);
    }
    let mut json = serde_json::from_str(part).map_err(|error| yaml::Error {
        line: Some(error.line() as u64),
        problem: yaml::Problem::Syntax("not JSON, as a .json file and a document that starts with `{` must be".into()),
    })?;
    make_whole(&mut json);
    Ok(json)
}

/// Go lets a comment follow a quote or a bracket with no space. The `#` that starts it is the one that a space mends.
fn parse_yaml(part: &str) -> Result<Value, yaml::Error> {
    let (mut text, mut parsed) = (Cow::from(part), yaml::first_document(part));
    while let Err(error @ yaml::Error { line: Some(line), problem }) = &parsed
        && problem.to_string().starts_with("comments must be separated")
    {
        let before = text.split_inclusive('\n').zip(1..*line).map(|(earlier, _)| earlier.len()).sum::<usize>();
        let marks = text[before..].lines().next().unwrap_or_default().match_indices('#');
        let spaced = marks.map(|(at, _)| format!("{} {}", &text[..before + at], &text[before + at..]));
        let mut tries = spaced.map(|spaced| (yaml::first_document(&spaced), spaced));
        let Some((again, spaced)) = tries.find(|(again, _)| again.as_ref().err() != Some(error)) else { break };
        (text, parsed) = (spaced.into(), again);
    }
    parsed
}

/// Go writes `1.0` back as `1`.
fn make_whole(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok()) {
                *number = whole.into();
            }
        }
        _ => {}
    }
}

/// The field that keeps a document from having a type, and why.
fn untyped(json: &Value) -> Option<(&'static str, &'static str)> {
    let api_version = &json["apiVersion"];
    if text(&json["kind"]).is_none() {
        Some(("kind", "this is not a Kubernetes object: it has no kind"))
    } else if !api_version.is_null() && api_version.as_str().is_none_or(|text| text.matches('/').count() > 1) {
        Some(("apiVersion", BAD_API_VERSION))
    } else {
        None
    }
}

const BAD_API_VERSION: &str = "apiVersion must be a version, or a group and a version, such as apps/v1";

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The annotation counts on a whole document only, and only if the annotations are all text.
fn is_local(json: &Value) -> bool {
    let annotations = json["metadata"]["annotations"].as_object();
    let annotations = annotations.filter(|all| all.values().all(|value| value.is_string() || value.is_null()));
    annotations.and_then(|all| all.get(LOCAL_CONFIG)).is_some_and(|local| local != "false")
}

#[derive(Default)]
struct Reader {
    manifests: Vec<Manifest>,
    faults: Vec<Fault>,
}

impl Reader {
    /// Whatever has a list called `items` stands for those, whatever its kind.
    fn add(&mut self, mut json: Value, origin: Origin) {
        if let Some(Value::Array(items)) = json.get_mut("items") {
            for (index, item) in items.drain(..).enumerate() {
                let mut origin = origin.clone();
                origin.item.extend(["items".to_owned(), index.to_string()]);
                if !item.is_object() {
                    let (path, line) = (&origin.document.path, Some(origin.line(&[])));
                    return self.faults.push(Fault::in_file(Code::Other, path, line, "the item is not an object"));
                }
                self.add(item, origin);
            }
        } else if let Some((code, field, message)) = flaw(&json) {
            let place = Place { resource: resource(&json, &origin), line: Some(origin.line(&field)) };
            self.faults.push(Fault { code, message, places: vec![place] });
        } else {
            // A namespace that is not text counts as none.
            if let Some(metadata) = json["metadata"].as_object_mut() {
                metadata.retain(|key, value| key != "namespace" || text(value).is_some());
            }
            match Object::try_from(json) {
                Ok(object) => self.manifests.push(Manifest { object, origin, scope: None }),
                Err(error) => {
                    let (path, line) = (&origin.document.path, Some(origin.line(&[])));
                    self.faults.push(Fault::in_file(Code::MalformedObject, path, line, error));
                }
            }
        }
    }
}

/// The first thing that keeps this from being an object of a source, with its field.
fn flaw(json: &Value) -> Option<(Code, Vec<&str>, String)> {
    for field in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
        if text(field.iter().fold(json, |value, key| &value[key])).is_none() {
            let message = format!("{} must be a string that is not empty", field.join("."));
            return Some((Code::MalformedObject, field.to_vec(), message));
        }
    }
    let api_version = json["apiVersion"].as_str().unwrap_or_default();
    if api_version.matches('/').count() > 1 {
        return Some((Code::MalformedObject, vec!["apiVersion"], BAD_API_VERSION.to_owned()));
    }
    let has_status = !json["status"].is_null() && !json["status"].as_object().is_some_and(Map::is_empty);
    if has_status && api_version.split_once('/').is_none_or(|(group, _)| group != CONFIG_MANAGEMENT) {
        return Some((Code::IllegalField, vec!["status"], "status is for the cluster to set; remove it".to_owned()));
    }
    ["annotations", "labels"].into_iter().find_map(|name| match &json["metadata"][name] {
        Value::Null => None,
        Value::Object(entries) => entries.iter().find(|(_, value)| !value.is_string()).map(|(key, _)| {
            let message = format!("the value of {key} in metadata.{name} must be a string; put it in quotes");
            (Code::NotAString, vec!["metadata", name, key], message)
        }),
        _ => Some((Code::MalformedObject, vec!["metadata", name], format!("metadata.{name} must be a map"))),
    })
}

/// Names as much of an object as there is.
fn resource(json: &Value, origin: &Origin) -> ErrorResource {
    let owned = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let api_version = owned(&json["apiVersion"]);
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    ErrorResource {
        gvk: Gvk { group: group.to_owned(), version: version.to_owned(), kind: owned(&json["kind"]) },
        name: owned(&json["metadata"]["name"]),
        namespace: owned(&json["metadata"]["namespace"]),
        source_path: origin.document.path.clone(),
    }
}

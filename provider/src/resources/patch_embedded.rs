//! Reads the `embedded` attribute of `kubesync_patch`.
//!
//! It is no block, because items have any type, and Terraform's repeated blocks are all of one. Its errors quote no
//! item, which may be a Secret's.

use kubesync_objects::{
    Path, did_you_mean,
    patch::{Embedded, Share},
};
use kubesync_plugin::{Diagnostic, Result, Value};
use serde_json::Value as Json;

const NAMES: [&str; 6] = ["field", "at", "key", "items", "entries", "format"];

pub fn read(value: &Value) -> Result<Vec<Embedded>> {
    let invalid = |detail: String| Diagnostic::error("Invalid embedded items", detail);
    let all = match value.to_json(&Json::Null) {
        Json::Null => Vec::new(),
        Json::Array(all) => all,
        _ => return Err(invalid(r#"it is a list, such as [{ field = "/data/a", entries = { b = 1 } }]"#.to_owned())),
    };
    let each = |(index, json)| one(json).map_err(|problem| invalid(format!("in element {index}, {problem}")));
    all.iter().enumerate().map(each).collect()
}

fn one(json: &Json) -> Result<Embedded, String> {
    let names = json.as_object().ok_or("an object with a `field` is expected")?;
    if let Some(name) = names.keys().find(|name| !NAMES.contains(&name.as_str())) {
        return Err(format!("`{name}` is not one of {}{}", NAMES.join(", "), did_you_mean(name, NAMES)));
    }
    let text =
        |name: &str| names.get(name).map(|it| it.as_str().ok_or(format!("`{name}` must be a string"))).transpose();
    let path = |name: &str| text(name)?.map(|it| it.parse::<Path>().map_err(|error| error.to_string())).transpose();
    let share = match (&json["items"], &json["entries"], &json["key"]) {
        (Json::Array(items), Json::Null, key) => Share::Items { key: key_fields(key)?, items: items.clone() },
        (Json::Null, Json::Object(entries), Json::Null) => Share::Entries(entries.clone()),
        (Json::Null, Json::Object(_), _) => return Err("`key` goes with `items`, not with `entries`".to_owned()),
        _ => return Err("give either `items`, which is a list, or `entries`, which is a map".to_owned()),
    };
    Ok(Embedded {
        field: path("field")?.ok_or("`field` is missing")?,
        at: path("at")?.unwrap_or_default(),
        format: text("format")?.map(str::parse).transpose()?,
        share,
    })
}

fn key_fields(key: &Json) -> Result<Vec<String>, &'static str> {
    let names = match key {
        Json::Null => &[],
        Json::Array(names) => names.as_slice(),
        name => std::slice::from_ref(name),
    };
    names
        .iter()
        .map(|name| name.as_str().map(str::to_owned).ok_or("`key` is a field's name, or a list of names"))
        .collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!("hunter2"), "an object with a `field`")]
    #[case(json!({ "items": ["hunter2"] }), "`field` is missing")]
    #[case(json!({ "field": "a", "itemz": ["hunter2"] }), "did you mean `items`?")]
    #[case(json!({ "field": "a", "items": "hunter2" }), "give either `items`")]
    #[case(json!({ "field": "a", "items": [], "entries": {} }), "give either `items`")]
    #[case(json!({ "field": "a", "key": "b", "entries": {} }), "`key` goes with `items`")]
    #[case(json!({ "field": "a", "key": [1], "items": [] }), "`key` is a field's name")]
    #[case(json!({ "field": "a", "format": "toml", "items": [] }), "the formats are")]
    #[case(json!({ "field": "a..b", "items": [] }), "is not a path")]
    fn a_mistake_is_named_and_no_item_is_quoted(#[case] json: Json, #[case] words: &str) {
        let problem = one(&json).err().unwrap();
        assert!(problem.contains(words) && !problem.contains("hunter2"), "{problem}");
    }
}

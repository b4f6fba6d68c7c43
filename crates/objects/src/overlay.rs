//! Lays a patch over an object without a server, in the manner of a strategic merge.

use serde_json::Value;

use crate::Step;

/// What tells a list's items apart. A volume can be mounted twice, and a port need not have a name.
const KEYS: [&str; 4] = ["mountPath", "containerPort", "port", "name"];
const DIRECTIVE: &str = "$patch";

/// The field that every item of these lists has, and that no list repeats.
pub(crate) fn list_key(lists: [&[Value]; 2]) -> Option<String> {
    let tells_apart = |key: &str, items: &[Value]| {
        let values: std::collections::HashSet<_> = items.iter().filter_map(|item| item.get(key)).collect();
        values.len() == items.len()
    };
    KEYS.into_iter().find(|key| lists.iter().all(|items| tells_apart(key, items))).map(str::to_owned)
}

/// Merges maps, and lists whose items have a key. Anything else is replaced, and so is a list by an empty one.
///
/// A null or `$patch: delete` removes, and `$patch: replace` keeps a map from being merged.
pub fn merge(base: &mut Value, patch: &Value) {
    let is_removal = |value: &Value| value.is_null() || value[DIRECTIVE] == "delete";
    match patch {
        Value::Object(fields) => {
            if !base.is_object() || patch[DIRECTIVE] == "replace" {
                *base = serde_json::Map::new().into();
            }
            for (name, value) in fields.iter().filter(|(name, _)| *name != DIRECTIVE) {
                if is_removal(value) {
                    base.as_object_mut().and_then(|fields| fields.remove(name));
                } else {
                    merge(&mut base[name], value);
                }
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let mut merged = if let Value::Array(old) = base.take() { old } else { Vec::new() };
            let Some(key) = list_key([&merged, items]) else { return base.clone_from(patch) };
            for item in items {
                match Step::to_item(item, std::slice::from_ref(&key)).position(&merged) {
                    Some(position) if is_removal(item) => drop(merged.remove(position)),
                    Some(position) => merge(&mut merged[position], item),
                    None if is_removal(item) => {}
                    None => merge(merged.push_mut(Value::Null), item),
                }
            }
            *base = merged.into();
        }
        _ => base.clone_from(patch),
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("{a: {b: 1, c: 2}}", "{a: {b: null, d: 3}}", "{a: {c: 2, d: 3}}")]
    #[case("{a: {b: 1}}", "{a: {$patch: replace, c: 2}}", "{a: {c: 2}}")]
    #[case(
        "{l: [{name: a, v: 1}, {name: b}]}",
        "{l: [{name: c}, {name: a, w: 2}]}",
        "{l: [{name: a, v: 1, w: 2}, {name: b}, {name: c}]}"
    )]
    #[case("{l: [{name: a}, {name: b}]}", "{l: [{name: a, $patch: delete}]}", "{l: [{name: b}]}")]
    #[case(
        "{l: [{name: a, mountPath: /a}]}",
        "{l: [{name: a, mountPath: /b}]}",
        "{l: [{name: a, mountPath: /a}, {name: a, mountPath: /b}]}"
    )]
    #[case("{l: [a, b]}", "{l: [c]}", "{l: [c]}")]
    #[case("{l: [{name: a}]}", "{l: []}", "{l: []}")]
    fn maps_and_keyed_lists_merge(#[case] base: &str, #[case] patch: &str, #[case] merged: &str) {
        let [mut base, patch, merged] = [base, patch, merged].map(|it| crate::yaml::first_document(it).unwrap());
        super::merge(&mut base, &patch);
        assert_eq!(base, merged);
    }
}

//! Describes how one declaration of an object differs from another, for a reviewer.

use std::collections::BTreeSet;

use serde_json::Value;
use similar::TextDiff;

use crate::{Object, Path, Step, discretion::Discretion, overlay::list_key, path::plain, secret::HIDDEN};

/// A longer value is shown as a line diff.
const LONGEST_INLINE: usize = 100;
const LONGEST_LINE: usize = 300;
/// How much of a long line is shown on either side of a change.
const MARGIN: usize = 60;
const MAX_LINES: usize = 100;
/// Texts of more lines than this that have little in common take too long to compare.
const MAX_COMPARED_LINES: usize = 20_000;

/// A field that comes, goes or changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference<'a> {
    /// The field.
    pub path: Path,
    /// None if it comes.
    pub old: Option<&'a Value>,
    /// None if it goes.
    pub new: Option<&'a Value>,
}

/// The innermost fields in which two objects differ. List items are paired by their keys, if they have any.
pub fn differences<'a>(old: &'a Object, new: &'a Object) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    walk(Path::default(), Some(old.json()), Some(new.json()), &mut found);
    found
}

fn walk<'a>(path: Path, old: Option<&'a Value>, new: Option<&'a Value>, found: &mut Vec<Difference<'a>>) {
    if old == new {
        return;
    }
    let steps: Vec<_> = match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter().map(|name| Step::field(name)).collect()
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => item_steps(old, new),
        _ => Vec::new(),
    };
    if steps.is_empty() {
        return found.push(Difference { path, old, new });
    }
    for step in steps {
        let [old, new] = [old, new].map(|parent| step.get(parent?));
        walk(path.join(step), old, new, found);
    }
}

/// None if the lists are best compared whole, as when items have changed places.
fn item_steps(old: &[Value], new: &[Value]) -> Vec<Step> {
    let Some(key) = list_key([old, new]) else {
        let are_maps = old.len() == new.len() && old.iter().chain(new).all(Value::is_object);
        return (0..old.len()).filter(|_| are_maps).map(Step::Index).collect();
    };
    let key = [key];
    let [old, new] = [old, new].map(|items| items.iter().map(|item| Step::to_item(item, &key)).collect::<Vec<_>>());
    if !old.iter().filter(|step| new.contains(step)).eq(new.iter().filter(|step| old.contains(step))) {
        return Vec::new();
    }
    old.iter().chain(new.iter().filter(|step| !old.contains(step))).cloned().collect()
}

impl Difference<'_> {
    /// `old -> new`, or a line diff. `object` is the one that it is about.
    pub fn describe(&self, object: &Object, discretion: &Discretion) -> String {
        let [old, new] = [self.old, self.new].map(|value| Some(discretion.redact(object, &self.path, value?)));
        if old == new {
            return format!("{HIDDEN} -> {HIDDEN}");
        }
        // Quotes are noise, unless they are all that tells the two apart.
        let is_retyped = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.is_string() != new.is_string());
        let inline = |value: &Option<Value>| {
            let text = match value {
                None => "(none)".to_owned(),
                Some(Value::String(text)) if text.contains('\n') => return None,
                Some(Value::String(text)) if !is_retyped && !text.is_empty() && text.trim() == text => text.clone(),
                Some(value) => as_flow(value, is_retyped),
            };
            // A map is only ever added or removed whole, so nothing has to be compared with it.
            let longest = if value.as_ref().is_some_and(Value::is_object) { LONGEST_LINE } else { LONGEST_INLINE };
            (text.len() <= longest).then_some(text)
        };
        match (inline(&old), inline(&new)) {
            (Some(old), Some(new)) => format!("{old} -> {new}"),
            _ => line_diff(&as_lines(old.as_ref()), &as_lines(new.as_ref())),
        }
    }
}

/// On one line, and without the quotes that Terraform would escape.
fn as_flow(value: &Value, is_quoted: bool) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                joined(fields.iter().map(|(name, it)| format!("{name}: {}", as_flow(it, false))).collect())
            )
        }
        Value::Array(items) => format!("[{}]", joined(items.iter().map(|item| as_flow(item, false)).collect())),
        Value::String(text)
            if is_quoted
                || !text.starts_with(|first: char| first.is_alphabetic() || "-/(".contains(first))
                || text.contains([',', '\n', ' ']) =>
        {
            format!("'{}'", text.replace('\n', "\\n"))
        }
        _ => plain(value).into_owned(),
    }
}

fn as_lines(value: Option<&Value>) -> String {
    match value {
        None => String::new(),
        // A dashboard is often one line of JSON.
        Some(Value::String(text)) => match serde_json::from_str::<Value>(text) {
            Ok(json) if !text.trim_end().contains('\n') && (json.is_object() || json.is_array()) => format!("{json:#}"),
            _ => text.clone(),
        },
        // A rule is best read whole.
        Some(Value::Array(items)) if items.iter().all(|item| as_flow(item, false).len() <= LONGEST_LINE) => {
            items.iter().map(|item| as_flow(item, false) + "\n").collect()
        }
        Some(value) => serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}")),
    }
}

fn line_diff(old: &str, new: &str) -> String {
    let [old_lines, new_lines] = [old, new].map(|text| text.lines().count());
    if old_lines == 1 && new_lines == 1 && old.trim_end() != new.trim_end() {
        return around_the_change(old.trim_end(), new.trim_end());
    }
    if old_lines.max(new_lines) > MAX_COMPARED_LINES {
        return format!("({old_lines} lines) -> ({new_lines} lines)");
    }
    let diff = TextDiff::from_lines(old, new).unified_diff().context_radius(2).missing_newline_hint(false).to_string();
    let has_places = old_lines > 0 && new_lines > 0;
    let mut lines: Vec<_> = diff.lines().skip(usize::from(!has_places)).map(str::to_owned).collect();
    if lines.len() > MAX_LINES {
        let more = lines.drain(MAX_LINES..).count();
        lines.push(format!("… and {more} more lines"));
    }
    if lines.is_empty() { "(only its spacing changes)".to_owned() } else { lines.join("\n") }
}

fn around_the_change(old: &str, new: &str) -> String {
    let start = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    let end = old.bytes().skip(start).rev().zip(new.bytes().skip(start).rev()).take_while(|(a, b)| a == b).count();
    let excerpt = |text: &str| {
        let from = text.floor_char_boundary(start.saturating_sub(MARGIN));
        let to = text.ceil_char_boundary((text.len() - end + MARGIN).min(from + 10 * LONGEST_INLINE).min(text.len()));
        let dots = |is_cut| if is_cut { "…" } else { "" };
        format!("{}{}{}", dots(from > 0), &text[from..to], dots(to < text.len()))
    };
    format!("-{}\n+{}", excerpt(old), excerpt(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(kind: &str, old: &str, new: &str) -> Vec<String> {
        let object = |body| format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: a}}, {body}}}");
        let [old, new] = [old, new].map(|body| crate::yaml::objects(&object(body)).unwrap().remove(0).content);
        let line = |it: Difference<'_>| format!("{}: {}", it.path, it.describe(&new, &Discretion::default()));
        differences(&old, &new).into_iter().map(line).collect()
    }

    #[rstest::rstest]
    #[case("a: {b: 1, c: x}", "a: {b: 2, d: [z]}", &["a.b: 1 -> 2", "a.c: x -> (none)", "a.d: (none) -> [z]"])]
    #[case("a: 1", "a: '1'", &["a: 1 -> '1'"])]
    #[case("l: [{name: a, v: 1}]", "l: [{name: b}, {name: a, v: 2}]", &["l[name=a].v: 1 -> 2", "l[name=b]: (none) -> {name: b}"])]
    #[case("l: [{name: a}, {name: b}]", "l: [{name: b}, {name: a}]", &["l: [{name: a}, {name: b}] -> [{name: b}, {name: a}]"])]
    #[case(r#"t: "a\nb\nc\nd\ne\n""#, r#"t: "a\nb\nc\nd\nE\n""#, &["t: @@ -3,3 +3,3 @@\n c\n d\n-e\n+E"])]
    fn each_field_has_its_old_and_its_new_value(#[case] old: &str, #[case] new: &str, #[case] lines: &[&str]) {
        assert_eq!(described("ConfigMap", old, new), lines);
    }

    #[test]
    fn a_secret_shows_only_its_keys() {
        let lines = described("Secret", "data: {a: b2xk}", "data: {a: bmV3, b: bmV3}");
        assert_eq!(lines, ["data.a: (hidden) -> (hidden)", "data.b: (none) -> (hidden)"]);
    }

    #[test]
    fn a_long_line_is_cut_around_the_change() {
        let [old, new] = ["1", "2"].map(|middle| format!("t: {0}{middle}{0}", "é".repeat(200)));
        let side = "é".repeat(MARGIN / 2);
        assert_eq!(described("ConfigMap", &old, &new), [format!("t: -…{side}1{side}…\n+…{side}2{side}…")]);
    }
}

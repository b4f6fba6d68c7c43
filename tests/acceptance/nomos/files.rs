//! Writes a repository's objects in the ways that people do, and with their slips.

use std::{collections::BTreeMap, fmt::Write as _};

use fastrand::Rng;
use serde_json::{Value, json};

use super::generator::{Repository, pick};

const STRAYS: [(&str, &str); 10] = [
    ("README.md", "kind: ["),
    ("a.YAML", "kind: ["),
    (".gitlab-ci.yml", "stages: [test]"),
    ("values.yaml", "replicas: 2\n"),
    ("empty.yaml", "# nothing\n---\n\n---\n"),
    ("null.yaml", "---\nnull\n"),
    ("list.yml", "- a\n"),
    ("empty.json", ""),
    ("blank.json", "\n"),
    (".yaml", "text"),
];

/// The text of each file, by its path.
pub fn write(repository: &mut Repository) -> BTreeMap<String, String> {
    let rng = &mut repository.rng;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (folder, object) in &repository.objects {
        groups.entry((folder, rng.u8(..3))).or_default().push(object.clone());
    }
    let mut files = BTreeMap::new();
    let path = |folder: &str, name: &str| format!("{folder}/{name}").trim_start_matches('/').to_owned();
    for ((folder, index), mut objects) in groups {
        if rng.u8(..8) == 0 {
            objects = vec![json!({ "apiVersion": "v1", "kind": "List", "items": objects })];
        }
        let (extension, text) = match &objects[..] {
            [only] if rng.u8(..6) == 0 => ("json", format!("{only:#}\n")),
            _ => (pick(rng, &["yaml", "yml"]), documents(rng, &objects)),
        };
        let text = if rng.u8(..60) == 0 { slip(rng, &text) } else { text };
        let text = if rng.u8(..10) == 0 { text.replace('\n', "\r\n") } else { text };
        files.insert(path(folder, &format!("file-{index}.{extension}")), text);
    }
    if rng.u8(..12) == 0 {
        let (name, text) = pick(rng, &STRAYS);
        files.insert(path(&pick(rng, &repository.objects).0, name), text.to_owned());
    }
    files
}

fn documents(rng: &mut Rng, objects: &[Value]) -> String {
    let mut text = pick(rng, &["", "", "---\n", "# A note.\n---\n"]).to_owned();
    for (index, object) in objects.iter().enumerate() {
        if index > 0 {
            text += pick(rng, &["---\n", "---\n", "--- # next\n", "...\n---\n", "---\n\n---\n"]);
        }
        if rng.u8(..10) == 0 {
            writeln!(text, "{object}").unwrap();
        } else {
            block(rng, object, "", &mut text);
        }
    }
    text
}

/// A map in block style. Text is now and then left without its quotes, which can make it a number or a boolean.
fn block(rng: &mut Rng, map: &Value, indent: &str, text: &mut String) {
    for (key, value) in map.as_object().into_iter().flatten() {
        let is_block = |value: &Value| value.as_object().is_some_and(|map| !map.is_empty());
        write!(text, "{indent}{key}:").unwrap();
        match value {
            _ if is_block(value) && rng.u8(..6) > 0 => {
                text.push('\n');
                block(rng, value, &format!("{indent}  "), text);
            }
            Value::Array(items) if !items.is_empty() && items.iter().all(is_block) => {
                text.push('\n');
                for item in items {
                    writeln!(text, "{indent}-").unwrap();
                    block(rng, item, &format!("{indent}  "), text);
                }
            }
            Value::String(word)
                if word.starts_with(char::is_alphabetic)
                    && !word.contains(' ')
                    && !["true", "false", "False"].contains(&word.as_str()) =>
            {
                writeln!(text, " {word}").unwrap();
            }
            Value::String(word) if rng.u8(..12) == 0 => writeln!(text, " {word}").unwrap(),
            _ => writeln!(text, " {value}").unwrap(),
        }
    }
}

fn slip(rng: &mut Rng, text: &str) -> String {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let at = rng.usize(..lines.len());
    let line = lines[at].clone();
    lines[at] = match rng.u8(..12) {
        0 => String::new(),
        1 => format!("{line}\n{line}x"),
        2 => format!(" {line}"),
        3 => line.trim_start().to_owned(),
        4 => format!("\t{line}"),
        5 => line.replacen(": ", ":", 1),
        6 => line.replacen(": ", ":\t", 1),
        7 => format!("{line}\n{}", pick(rng, &["---", "----", "...", "--- a", " ---"])),
        8 => format!("{line}{}", pick(rng, &[",", " # note", "\t", "#note", " }", ":"])),
        9 => {
            line.replacen(": ", pick(rng, &[": &a ", ": *a ", ": !!str ", ": !custom ", ": |\n      ", ": {{ a }}"]), 1)
        }
        10 => line.replacen('"', "", 1),
        _ => format!("# {line}"),
    };
    lines.join("\n")
}

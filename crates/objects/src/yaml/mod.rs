//! The one reader of YAML and JSON. It reads scalars as kubectl does.

mod place;
mod scalar;
mod tree;

use std::fmt::Write as _;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_saphyr::{
    Error::{SerdeUnknownField, SerdeUnknownVariant},
    Options,
    granit_parser::ScalarStyle,
};

pub use self::place::Lines;
use crate::{InvalidObject, Object};

/// The largest text that is read.
pub const MAX_BYTES: usize = 64 << 20;
/// The deepest nesting that is read.
pub const MAX_DEPTH: usize = 100;
/// The most that aliases may expand to, in nodes.
pub const MAX_ALIASED_NODES: usize = 1_000_000;

/// Why some text could not be read. It never quotes the text, which may hold a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    /// Where, counting from 1.
    pub line: Option<u64>,
    /// What.
    pub problem: Problem,
}

/// What is wrong with the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// It is over [`MAX_BYTES`].
    #[error("the text is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// It is not YAML, has not the wanted shape, or is past another limit.
    #[error("{0}")]
    Syntax(String),
    /// A document is not a Kubernetes object.
    #[error(transparent)]
    Object(#[from] InvalidObject),
}

/// A document, and the line that it starts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document<T> {
    /// Counting from 1.
    pub line: u64,
    /// What it holds.
    pub content: T,
}

/// Reads each document that is not empty as a `T`. Use [`serde_saphyr::Spanned`] in `T` for the lines of its parts.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, Error> {
    read_with_source(text).map(|(documents, _)| documents)
}

/// Like [`read`], and also gives the text that the spans point into. It has the same lines as the original.
pub fn read_with_source<T: DeserializeOwned>(text: &str) -> Result<(Vec<T>, String), Error> {
    let text = quote_lookalikes(&prepare(text)?)?;
    let documents = serde_saphyr::from_str_multiple_with_options(&text, options()).map_err(|error| {
        let line = error.location().map(|location| location.line());
        let message = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message =
            message.replace("mapping start", "a map, written as `key: value`").replace("sequence start", "a list");
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
        let hint = match &error {
            SerdeUnknownField { field: word, expected, .. } | SerdeUnknownVariant { variant: word, expected, .. } => {
                crate::did_you_mean(word, expected.iter().copied())
            }
            _ => String::new(),
        };
        Error { line, problem: Problem::Syntax(format!("{message}{hint}")) }
    });
    Ok((documents?, text))
}

/// Refuses a tag such as `!include`, which kubectl would ignore.
pub fn refuse_unknown_tags(text: &str) -> Result<(), Error> {
    for event in tree::parser(&prepare(text)?) {
        let (event, span) = event?;
        if event.tag().is_some_and(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").is_none()) {
            let problem = Problem::Syntax("the tag is unknown; put text that starts with ! in quotes".to_owned());
            return Err(Error { line: Some(span.start.line() as u64), problem });
        }
    }
    Ok(())
}

/// Reads each document that is not empty as JSON.
pub fn documents(text: &str) -> Result<Vec<Document<Value>>, Error> {
    let text = prepare(text)?;
    let (mut documents, mut lines_before) = (Vec::new(), 0);
    for part in split_json_stream(&text).unwrap_or_else(|| vec![&text]) {
        let read = tree::documents(part);
        let read = read.map_err(|error| Error { line: error.line.map(|line| line + lines_before), ..error })?;
        documents.extend(read.into_iter().map(|it| Document { line: it.line + lines_before, ..it }));
        lines_before += part.matches('\n').count() as u64;
    }
    Ok(documents)
}

/// Reads the first document as Go's YAML library does when it is not strict: of two equal keys the last counts, and a
/// key such as `on` or `0x1` is respelt. What follows the document is not looked at.
pub fn first_document(text: &str) -> Result<Value, Error> {
    tree::first_document(&prepare(text)?)
}

/// Splits JSON objects that follow each other without `---`, as `jq` prints them. None if the text is anything else.
fn split_json_stream(text: &str) -> Option<Vec<&str>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next() {
        let part = value.ok().and(text.get(start..stream.byte_offset()))?;
        parts.push(part.trim_start().starts_with('{').then_some(part)?);
        start = stream.byte_offset();
    }
    Some(parts)
}

/// Reads Kubernetes objects. A `kind: List` stands for its items.
pub fn objects(text: &str) -> Result<Vec<Document<Object>>, Error> {
    let mut objects = Vec::new();
    for Document { line, content } in documents(text)? {
        let items = unlist(content).map_err(|problem| Error { line: Some(line), problem: problem.into() })?;
        objects.extend(items.into_iter().map(|content| Document { line, content }));
    }
    Ok(objects)
}

/// The object, or the items of a `kind: List`.
pub fn unlist(mut json: Value) -> Result<Vec<Object>, InvalidObject> {
    let item_kind = json["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    let (is_list, api_version) =
        (item_kind.is_some() && json["metadata"]["name"].is_null(), json["apiVersion"].clone());
    match json.get_mut("items").filter(|_| is_list) {
        Some(Value::Array(items)) => {
            // In a list as the server gives it, such as a `ConfigMapList`, the items do not repeat their type.
            let is_untyped =
                |item: &&mut Value| item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null();
            for item in items.iter_mut().filter(is_untyped) {
                (item["apiVersion"], item["kind"]) = (api_version.clone(), item_kind.clone().into());
            }
            Ok(items.drain(..).map(unlist).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
        }
        Some(Value::Null) => Ok(Vec::new()),
        _ => Ok(vec![json.try_into()?]),
    }
}

/// JSON that means the same when it is read as YAML, which is how the server reads an apply. That would refuse some
/// characters, and take others for line breaks.
pub(crate) fn as_json(value: &Value) -> String {
    let is_special =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let text = value.to_string();
    if text.is_ascii() && !text.as_bytes().contains(&0x7f) {
        return text;
    }
    text.chars().fold(String::with_capacity(text.len()), |mut escaped, c| {
        if is_special(c) {
            write!(escaped, "\\u{:04x}", u32::from(c)).ok();
        } else {
            escaped.push(c);
        }
        escaped
    })
}

fn options() -> Options {
    let mut options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            // The size of the text bounds these.
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_NODES;
    options
}

/// Drops the byte-order marks. Files that were joined into one text have one at the start of each.
fn prepare(text: &str) -> Result<String, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error { line: None, problem: Problem::TooLarge });
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}

/// Quotes the words that are text to kubectl, such as `8e12345` and `yEs`, so that serde takes them for nothing else.
fn quote_lookalikes(text: &str) -> Result<String, Error> {
    let (mut quoted, mut copied) = (String::new(), 0);
    for event in tree::parser(text) {
        let (event, span) = event?;
        let (Some((word, ScalarStyle::Plain { .. })), Some(range)) = (event.scalar(), span.byte_range()) else {
            continue;
        };
        let is_word = text.get(range.clone()) == Some(word)
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
        if is_word && scalar::resolve(word).is_some_and(|value| value.is_string()) {
            quoted.extend([&text[copied..range.start], "'", word, "'"]);
            copied = range.end;
        }
    }
    Ok(quoted + &text[copied..])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    const CLEAN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    one\n    two\n";

    fn contents(text: &str) -> Vec<Value> {
        objects(text).unwrap().into_iter().map(|document| document.content.into_json()).collect()
    }

    #[rstest]
    #[case::crlf(CLEAN.replace('\n', "\r\n"))]
    #[case::byte_order_mark(format!("\u{feff}{CLEAN}"))]
    #[case::empty_documents(format!("---\n# nothing\n---\n{CLEAN}---\nnull\n---\n"))]
    #[case::joined_files(format!("\u{feff}# one\n---\n\u{feff}{CLEAN}"))]
    #[case::json(contents(CLEAN)[0].to_string())]
    #[case::tabbed_json(serde_json::to_string_pretty(&contents(CLEAN)[0]).unwrap().replace("  ", "\t"))]
    #[case::list(json!({ "apiVersion": "v1", "kind": "List", "items": contents(CLEAN) }).to_string())]
    #[case::typed_list(
        "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}, data: {text: \"one\\ntwo\\n\"}}]}".to_owned()
    )]
    fn a_file_as_people_save_it_reads_like_a_clean_one(#[case] text: String) {
        assert_eq!(contents(&text), contents(CLEAN));
    }

    #[test]
    fn json_objects_need_no_separator_and_keep_their_lines() {
        let lines: Vec<_> = documents("{\"a\": 1}{\n}\n\n{}\n").unwrap().iter().map(|it| it.line).collect();
        assert_eq!(lines, [1, 1, 4]);
        assert_eq!(documents("{}\n{\"a\": 1,\n\"a\": 2}").unwrap_err().line, Some(3));
        assert_eq!(documents("1 2").unwrap()[0].content, "1 2");
    }

    #[test]
    fn scalars_and_anchors_are_read_as_kubectl_reads_them() {
        let read =
            documents("a: &a {mode: 0644, flag: yes, n1: 1.0, n2: 1e3, f: 0.5}\nb: {<<: *a, f: 2024-01-02}").unwrap();
        assert_eq!(read[0].content["b"], json!({ "mode": 420, "flag": true, "n1": 1, "n2": 1000, "f": "2024-01-02" }));
    }

    #[test]
    fn what_only_looks_like_a_number_is_text_in_a_typed_document_too() {
        let text = "é: [8e12345, yEs, nULL, 0x1ffffffffffffffff, 0644, yes]";
        let expected = json!({ "é": ["8e12345", "yEs", "nULL", "0x1ffffffffffffffff", 420, true] });
        assert_eq!([&read::<Value>(text).unwrap()[0], &documents(text).unwrap()[0].content], [&expected; 2]);
    }

    #[rstest]
    #[case::alias("a: *hunter2", 1)]
    #[case::tag("a: !!int hunter2", 1)]
    #[case::tag_handle("a: !hunter2!x y", 1)]
    #[case::binary("a: !!binary hunter2", 1)]
    #[case::escape("a: \"\\hunter2\"", 1)]
    #[case::reserved("a: @hunter2", 1)]
    #[case::block_header("a: |hunter2", 1)]
    #[case::merge("a:\n  <<: hunter2", 2)]
    #[case::template("a: {{hunter2}}", 1)]
    #[case::value_taken_for_keys("a: {hunter2: 1, hunter2: 2}", 1)]
    #[case::syntax("a: 1\nb: [hunter2\nc: }", 3)]
    #[case::duplicate_key("a: 1\na: hunter2", 2)]
    #[case::no_name(&format!("{CLEAN}---\napiVersion: v1\nkind: Secret\nstringData: {{a: hunter2}}"), 10)]
    #[case::not_a_map("\nhunter2", 2)]
    fn an_error_gives_the_line_and_quotes_no_value(#[case] text: &str, #[case] line: u64) {
        let error = objects(text).unwrap_err();
        assert_eq!(error.line, Some(line), "{error}");
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }

    #[test]
    fn text_past_a_limit_is_refused() {
        let mut bomb = "a0: &a0 [x, x]\n".to_owned();
        (1..40).for_each(|n| writeln!(bomb, "a{n}: &a{n} [*a{0}, *a{0}]", n - 1).unwrap());
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(documents(&bomb).is_err());
        assert!(documents(&nested(MAX_DEPTH)).is_ok());
        assert!(documents(&nested(MAX_DEPTH + 1)).is_err());
        assert_eq!(documents(&" ".repeat(MAX_BYTES + 1)).unwrap_err().problem, Problem::TooLarge);
    }

    #[test]
    fn many_documents_and_many_uses_of_an_anchor_are_fine() {
        assert_eq!(objects(&format!("{CLEAN}---\n").repeat(2000)).unwrap().len(), 2000);
        assert!(documents(&format!("- &a x\n{}", "- *a\n".repeat(2000))).is_ok());
    }
}

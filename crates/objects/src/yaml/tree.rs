//! Builds JSON from the parser's events. Its errors never quote a value.

use std::collections::{HashMap, HashSet};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{Document, Error, MAX_ALIASED_NODES, MAX_DEPTH, Problem, scalar};

pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

/// The documents that are not empty.
pub(super) fn documents(text: &str) -> Result<Vec<Document<Value>>, Error> {
    let mut builder = Builder::new(text, false);
    let mut documents = Vec::new();
    loop {
        let event = builder.next()?;
        if matches!(event, Event::StreamEnd { .. }) {
            return Ok(documents);
        }
        if event.is_node() {
            let (line, content) = (builder.line, builder.node(event, 0)?);
            documents.extend((!content.is_null()).then_some(Document { line, content }));
            builder.anchors.clear();
        }
    }
}

pub(super) fn first_document(text: &str) -> Result<Value, Error> {
    let mut builder = Builder::new(text, true);
    loop {
        match builder.next()? {
            Event::StreamEnd { .. } => return Ok(Value::Null),
            event if event.is_node() => return builder.node(event, 0),
            _ => {}
        }
    }
}

impl From<ScanError> for Error {
    fn from(error: ScanError) -> Self {
        let message = match error.kind() {
            ErrorKind::UnexpectedCharacter { character } if !character.is_ascii_graphic() => {
                "the text has a control character; write it in double quotes, as an escape such as \\u001b".into()
            }
            ErrorKind::UnexpectedCharacter { .. } => {
                "a value starts with a reserved character; put it in quotes".into()
            }
            ErrorKind::UnknownAnchor => "an alias has no anchor; put text that starts with * in quotes".into(),
            _ => error.info(),
        };
        Self { line: Some(error.marker().line() as u64), problem: Problem::Syntax(message) }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Of the latest event.
    line: u64,
    anchors: HashMap<usize, Value>,
    aliased_nodes: usize,
    /// See [`super::first_document`].
    is_lenient: bool,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, is_lenient: bool) -> Self {
        Self { parser: parser(text), line: 1, anchors: HashMap::new(), aliased_nodes: 0, is_lenient }
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        let (event, span) = self.parser.next_event().ok_or_else(|| self.error("the text ends too early"))??;
        self.line = span.start.line() as u64;
        Ok(event)
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error { line: Some(self.line), problem: Problem::Syntax(message.into()) }
    }

    /// The value that starts with this event, inside `depth` maps and lists.
    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Error> {
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => self.scalar(&value, style, tag.as_deref())?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, depth)?,
            _ if depth >= MAX_DEPTH => return Err(self.too_deep()),
            Event::SequenceStart { .. } => self.list(depth + 1)?.into(),
            _ => self.map(depth + 1)?.into(),
        };
        self.anchors.extend(anchor.map(|anchor| (anchor, value.clone())));
        Ok(value)
    }

    fn too_deep(&self) -> Error {
        self.error(format!("the nesting is deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Error> {
        let resolved = || {
            scalar::resolve(text).ok_or_else(|| self.error("JSON has no infinity or NaN; for text, put it in quotes"))
        };
        let Some(tag) = tag else {
            return if matches!(style, ScalarStyle::Plain { .. }) { resolved() } else { Ok(text.into()) };
        };
        let value = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
            Some("null") => Some(resolved()?).filter(Value::is_null),
            Some("bool") => Some(resolved()?).filter(Value::is_boolean),
            Some("int") => Some(resolved()?).filter(|value| value.is_i64() || value.is_u64()),
            Some("float") => Some(resolved()?).filter(Value::is_number),
            Some("binary") => {
                let bytes = STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
                bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(Value::String)
            }
            _ => Some(text.into()),
        };
        value.ok_or_else(|| self.error("the value is not of the type that its tag names"))
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, Error> {
        let value = self.anchors.get(&anchor).ok_or_else(|| self.error("an alias stands within its own anchor"))?;
        let (nodes, levels) = measure(value);
        self.aliased_nodes += nodes;
        if self.aliased_nodes > MAX_ALIASED_NODES {
            return Err(self.error(format!("the aliases expand to more than the limit of {MAX_ALIASED_NODES} nodes")));
        }
        if depth + levels > MAX_DEPTH { Err(self.too_deep()) } else { Ok(value.clone()) }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Value>, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Map<String, Value>, Error> {
        let (mut fields, mut written) = (Map::new(), HashSet::new());
        loop {
            let (key, line) = match self.next()? {
                Event::MappingEnd { .. } => return Ok(fields),
                event => (self.key(event, depth)?, Some(self.line)),
            };
            let value = self.next().and_then(|event| self.node(event, depth))?;
            match key {
                // Unlike the standard, kubectl lets a merge override the keys above it.
                Key::Merge => fields.extend(self.merged(value)?),
                Key::Name(name)
                    if !self.is_lenient && !written.insert(name.clone()) && fields.get(&name) != Some(&value) =>
                {
                    let message = "duplicate key: this map has it already, with another value";
                    return Err(Error { line, ..self.error(message) });
                }
                Key::Name(name) => drop(fields.insert(name, value)),
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<Key, Error> {
        match (event.scalar().map(|(text, style)| (text.to_owned(), style)), self.node(event, depth)?) {
            (Some((text, ScalarStyle::Plain { .. })), _) if text == "<<" => Ok(Key::Merge),
            (_, Value::Null | Value::Array(_) | Value::Object(_)) => {
                Err(self.error("a key is null, a list or a map; put it in quotes, or fill in the template"))
            }
            (_, other) if self.is_lenient && !other.is_string() => Ok(Key::Name(other.to_string())),
            (_, Value::String(text)) | (Some((text, _)), _) => Ok(Key::Name(text)),
            (None, aliased) => Ok(Key::Name(aliased.to_string())),
        }
    }

    /// The entries that a merge key brings. Of a list of maps, the first to have a key wins.
    fn merged(&self, value: Value) -> Result<Map<String, Value>, Error> {
        let sources = if let Value::Array(sources) = value { sources } else { vec![value] };
        sources.into_iter().rev().try_fold(Map::new(), |mut merged, source| {
            let Value::Object(fields) = source else { return Err(self.error("`<<` takes a map or a list of maps")) };
            merged.extend(fields);
            Ok(merged)
        })
    }
}

enum Key {
    Merge,
    Name(String),
}

/// How many nodes a value has, and how many levels of maps and lists. Each KiB of text counts as a node too.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(nodes, levels): (usize, usize), (more, deeper): (usize, usize)| (nodes + more, levels.max(deeper + 1));
    match value {
        Value::Array(items) => items.iter().map(measure).fold((1, 1), add),
        Value::Object(fields) => {
            let keys: usize = fields.keys().map(|key| key.len() >> 10).sum();
            fields.values().map(measure).fold((1 + keys, 1), add)
        }
        _ => (1 + value.as_str().map_or(0, |text| text.len() >> 10), 0),
    }
}

//! The structure of a YAML or JSON text, with the place of each part. Scalars stay as they are written.

use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Span, StrInput, StructureStyle};

use crate::{Step, yaml};

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];

pub(super) struct Node {
    /// Empty for a null that is not written.
    pub span: Range<usize>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Scalar { text: String, is_plain: bool },
    Alias(String),
    Collection { is_map: bool, is_flow: bool, members: Vec<Member> },
}

/// A list item or a map entry.
pub(super) struct Member {
    /// Between brackets, just its own text. In a block, from its dash or key to the end of its last line.
    pub span: Range<usize>,
    pub key: Option<Node>,
    pub value: Node,
}

impl Member {
    pub fn is(&self, step: &Step) -> bool {
        let is_text = |node: &Node, wanted: &Value| node.text().is_some_and(|text| wanted == text);
        match step {
            Step::Field(name) => self.key.as_ref().and_then(Node::text) == Some(name),
            Step::Key(key) => key.iter().all(|(name, wanted)| {
                let name = Step::field(name);
                self.value.members().iter().any(|field| field.is(&name) && is_text(&field.value, wanted))
            }),
            Step::Value(wanted) => is_text(&self.value, wanted),
            Step::Index(_) => false,
        }
    }

    fn name(&self) -> Option<String> {
        self.key.as_ref().map(|key| key.text().map_or_else(|| key.json(), str::to_owned))
    }

    pub fn json(&self) -> String {
        let key = self.name().map(|name| yaml::as_json(&name.into()) + ":");
        key.unwrap_or_default() + &self.value.json()
    }
}

impl Node {
    fn null(at: usize) -> Self {
        Self { span: at..at, kind: Kind::Scalar { text: String::new(), is_plain: true } }
    }

    fn text(&self) -> Option<&str> {
        if let Kind::Scalar { text, .. } = &self.kind { Some(text) } else { None }
    }

    pub fn members(&self) -> &[Member] {
        if let Kind::Collection { members, .. } = &self.kind { members } else { &[] }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Collection { is_map: true, .. })
    }

    pub fn is_flow(&self) -> bool {
        matches!(self.kind, Kind::Collection { is_flow: true, .. })
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, is_plain: true } if ["", "~", "null", "Null", "NULL"].contains(&&**text))
    }

    /// Whether it is null, `[]` or `{}`.
    pub fn is_empty(&self) -> bool {
        self.is_null() || matches!(&self.kind, Kind::Collection { members, .. } if members.is_empty())
    }

    pub fn has_alias(&self) -> bool {
        matches!(self.kind, Kind::Alias(_)) || self.members().iter().any(|member| member.value.has_alias())
    }

    /// What it means to kubectl.
    pub fn value(&self) -> Value {
        match &self.kind {
            _ if self.is_null() => Value::Null,
            Kind::Scalar { text, is_plain: true } => read_word(text),
            Kind::Scalar { text, .. } | Kind::Alias(text) => text.as_str().into(),
            Kind::Collection { is_map: true, members, .. } => {
                members.iter().map(|it| (it.name().unwrap_or_default(), it.value.value())).collect()
            }
            Kind::Collection { members, .. } => members.iter().map(|it| it.value.value()).collect(),
        }
    }

    /// As JSON in which no scalar loses a character: what JSON cannot spell so, such as `007`, is a string.
    pub fn json(&self) -> String {
        let is_literal = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
        match &self.kind {
            _ if self.is_null() => "null".to_owned(),
            Kind::Scalar { text, is_plain: true } if is_literal(text) => text.clone(),
            Kind::Scalar { text, .. } | Kind::Alias(text) => yaml::as_json(&text.as_str().into()),
            Kind::Collection { is_map, members, .. } => {
                let members = members.iter().map(Member::json).collect::<Vec<_>>().join(",");
                if *is_map { format!("{{{members}}}") } else { format!("[{members}]") }
            }
        }
    }
}

/// What an unquoted scalar that is not null means.
pub(super) fn read_word(text: &str) -> Value {
    yaml::first_document(text).ok().filter(|it| it.is_boolean() || it.is_number()).unwrap_or_else(|| text.into())
}

/// Reads one document. An error never quotes the text.
pub(super) fn parse(text: &str) -> Result<Node, String> {
    let parser = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    let (mut reader, mut root) = (Reader { text, parser }, None);
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root.unwrap_or_else(|| Node::null(0))),
            (event, _) if !event.is_node() => {}
            (_, span) if root.is_some() => return Err(format!("line {}: a second document starts", span.start.line())),
            first => root = Some(reader.node(first, 0, 0)?),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), String> {
        let event = self.parser.next_event().ok_or("the text ends too early")?;
        event.map_err(|error| yaml::Error::from(error).to_string())
    }

    /// The node that starts with this event. What comes before it ends at `from`.
    fn node(&mut self, (event, span): (Event<'a>, Span), from: usize, depth: usize) -> Result<Node, String> {
        let range = span.byte_range().unwrap_or(from..from);
        let source = self.text.get(range.clone()).unwrap_or_default().trim_end_matches(BLANKS);
        let kind = match event {
            Event::Scalar { style: ScalarStyle::Plain { implicit: true, .. }, .. } => return Ok(Node::null(from)),
            // The parser ends a block scalar with a line break even if the text has none there. Go's does not.
            Event::Scalar { value, style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }, .. }
                if !self.text[range.start + source.len()..].contains('\n') =>
            {
                Kind::Scalar { text: value.strip_suffix('\n').unwrap_or(&value).to_owned(), is_plain: false }
            }
            Event::Scalar { value, style, tag, .. } => Kind::Scalar {
                text: value.into_owned(),
                is_plain: tag.is_none() && matches!(style, ScalarStyle::Plain { .. }),
            },
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } if depth < yaml::MAX_DEPTH => {
                let (is_map, is_flow) = (matches!(event, Event::MappingStart { .. }), style == StructureStyle::Flow);
                return self.collection(is_map, is_flow, if is_flow { range.start } else { from }, depth + 1);
            }
            Event::Alias { .. } => Kind::Alias(source.to_owned()),
            _ => return Err(format!("line {}: the nesting is too deep", span.start.line())),
        };
        Ok(Node { span: if source.is_empty() { from..from } else { range.start..range.start + source.len() }, kind })
    }

    fn collection(&mut self, is_map: bool, is_flow: bool, start: usize, depth: usize) -> Result<Node, String> {
        // A pair in a list, as in `[a: 1]`, is a map without brackets.
        let has_brackets = is_flow && self.text[start..].starts_with(['[', '{']);
        let (mut members, mut end) = (Vec::new(), start + usize::from(has_brackets));
        loop {
            let (event, span) = self.next()?;
            if !event.is_node() {
                let bracket = span.start.byte_offset().filter(|at| self.text[*at..].starts_with([']', '}']));
                end = bracket.filter(|_| has_brackets).map_or(end, |at| at + 1);
                return Ok(Node { span: start..end, kind: Kind::Collection { is_map, is_flow, members } });
            }
            let mut first = if is_map || is_flow { self.token_after(end) } else { self.dash_after(end) };
            let (key, value) = if is_map {
                let (key, value) = (self.node((event, span), end, depth)?, self.next()?);
                let value = self.node(value, key.span.end, depth)?;
                (Some(key), value)
            } else {
                (None, self.node((event, span), self.text.ceil_char_boundary(first + 1), depth)?)
            };
            if let Some(key) = key.as_ref().filter(|_| !is_flow) {
                first = line_start(self.text, key.span.start) + indentation(self.text, key.span.start);
            }
            end = if is_flow { value.span.end } else { line_end(self.text, value.span.end) };
            members.push(Member { span: first.min(end)..end, key, value });
        }
    }

    /// Skips blanks, commas and comments.
    fn token_after(&self, mut at: usize) -> usize {
        loop {
            let rest = self.text[at..].trim_start_matches(|c| c == ',' || BLANKS.contains(&c));
            at = self.text.len() - rest.len();
            if !rest.starts_with('#') {
                return at;
            }
            at = line_end(self.text, at);
        }
    }

    /// The parser does not tell where an item's dash is. Only a colon, an anchor or a tag can come before it.
    fn dash_after(&self, mut at: usize) -> usize {
        loop {
            at = self.token_after(at);
            match self.text[at..].split(BLANKS).next().unwrap_or_default() {
                "-" | "" => return at,
                word => at += word.len(),
            }
        }
    }
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length)
}

/// How many spaces the line starts with.
pub(super) fn indentation(text: &str, at: usize) -> usize {
    text[line_start(text, at)..].bytes().take_while(|byte| *byte == b' ').count()
}

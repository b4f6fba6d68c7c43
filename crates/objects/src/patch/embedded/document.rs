//! Changes one list item or map entry in a text, and leaves the rest as it is written.
//!
//! Each change is read back, and is refused unless it means what it should and all else means what it did.

use std::ops::Range;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    Format,
    render::{Layout, Piece},
    tree::{self, Kind, Member, Node, indentation, line_end, line_start},
};
use crate::{Path, Step};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Why a text cannot be read or changed. It quotes nothing of the text.
pub(super) type Problem = String;

/// What to put in place of a range of the text.
type Splice = (Range<usize>, String);

/// A list or a map that had nothing in it before a patch came.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hollow {
    pub path: Path,
    pub was: Was,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Was {
    Missing,
    /// The whole text.
    Text(String),
    Entry(Piece),
}

pub(super) struct Document {
    /// There is no such field.
    is_missing: bool,
    mark: &'static str,
    text: String,
    root: Node,
    is_json: bool,
}

/// The last list, map or null that exists on the way to an item.
struct Reach<'a> {
    node: &'a Node,
    /// How many steps lead to it.
    depth: usize,
    /// The map and the entry that it is the value of.
    parent: Option<(&'a Node, &'a Member)>,
}

impl Document {
    /// `format` decides how an empty document is filled. Without it, what is valid JSON stays so.
    pub fn read(text: Option<&str>, format: Option<Format>) -> Result<Self, Problem> {
        let (is_missing, text) = (text.is_none(), text.unwrap_or_default());
        let (mark, text) = text.strip_prefix(BYTE_ORDER_MARK).map_or(("", text), |rest| (BYTE_ORDER_MARK, rest));
        let root = tree::parse(text)?;
        let is_json = match (serde_json::from_str::<IgnoredAny>(text), format) {
            (Err(error), Some(Format::Json)) if !text.trim().is_empty() => {
                return Err(format!("line {}: it is not JSON", error.line()));
            }
            (_, Some(format)) if root.is_empty() => format == Format::Json,
            (json, _) => json.is_ok(),
        };
        Ok(Self { is_missing, mark, text: text.to_owned(), root, is_json })
    }

    /// None if the field is not to exist.
    pub fn text(&self) -> Option<String> {
        (!self.is_missing).then(|| format!("{}{}", self.mark, self.text))
    }

    /// Whether it has content that is YAML and not JSON.
    pub fn is_yaml(&self) -> bool {
        !self.is_json && !self.root.is_empty()
    }

    /// The values at the path. There are several where a key is repeated.
    pub fn values(&self, path: &Path) -> Result<Vec<Value>, Problem> {
        Ok(self.find(path)?.1.iter().map(|member| member.value.value()).collect())
    }

    /// Their texts, to put back later.
    pub fn pieces(&self, path: &Path) -> Result<Vec<Piece>, Problem> {
        let (reach, found) = self.find(path)?;
        // Its anchor may be gone by then.
        if let Some(member) = found.iter().find(|member| member.value.has_alias()) {
            return Err(format!("line {}: the item has an alias, so it could not be put back", self.line(member)));
        }
        Ok(found.into_iter().map(|member| self.piece(reach.node, member)).collect())
    }

    /// Adds an item after the others, and makes the way to it. Returns what was missing or empty on that way.
    pub fn add(&mut self, path: &Path, value: &Value) -> Result<Vec<Hollow>, Problem> {
        let reach = self.reach(path)?;
        let (step, beneath) = (&path.0[reach.depth], &path.0[reach.depth + 1..]);
        let members = reach.node.members();
        let is_alike = |member: &Member| member.value.is_map() == matches!(step, Step::Key(_));
        if let Some(first) = members.first().filter(|_| !reach.node.is_map() && !members.iter().any(is_alike)) {
            let problem = if first.value.is_map() { "are maps, and need a `key`" } else { "are not maps" };
            return Err(format!("line {}: the items of this list {problem}", self.line(first)));
        }
        let prefix = |length: usize| Path(path.0[..length].to_vec());
        let was = reach.node.is_empty().then(|| match reach.parent {
            Some((map, entry)) => Was::Entry(self.piece(map, entry)),
            None => self.text().map_or(Was::Missing, Was::Text),
        });
        let made = (reach.depth + 1..path.0.len()).map(|length| Hollow { path: prefix(length), was: Was::Missing });
        let hollows = was.map(|was| Hollow { path: prefix(reach.depth), was }).into_iter().chain(made).collect();

        let content = beneath.iter().rev().fold(value.clone(), |inner, step| enclose(step, &inner));
        let splices = match members.last() {
            Some(last) => self.beside(reach.node, last, step, &content),
            None => vec![self.as_only_member(&reach, step, &content)],
        };
        self.splice(path, splices, &[crate::yaml::as_json(value)])?;
        Ok(hollows)
    }

    /// Gives the item with that number among those at the path a new value.
    pub fn set(&mut self, path: &Path, number: usize, value: &Value) -> Result<(), Problem> {
        let (reach, found) = self.find(path)?;
        let Some(member) = found.get(number) else { return Ok(()) };
        let piece = Piece::new(&path.0[reach.depth], value, self.layout(reach.node), self.starts_its_line(member));
        self.put(path, number, Some(&piece))
    }

    /// Replaces that item's text, or removes it.
    pub fn put(&mut self, path: &Path, number: usize, piece: Option<&Piece>) -> Result<(), Problem> {
        let (reach, found) = self.find(path)?;
        let Some(member) = found.get(number) else { return Ok(()) };
        let mut expected: Vec<_> = found.iter().map(|member| member.value.json()).collect();
        expected.splice(number..=number, piece.map(|piece| piece.json.clone()));
        let (step, layout, span) = (&path.0[reach.depth], self.layout(reach.node), member.span.clone());
        let choices = match piece {
            Some(piece) => vec![
                (span.clone(), piece.fitted(step, layout, indentation(&self.text, span.start))),
                (span, piece.on_one_line(step, layout)),
            ],
            None if reach.node.is_flow() => vec![(self.between_brackets(reach.node, member), String::new())],
            // A block scalar above may need the line break.
            None => vec![self.out_of_block(&reach, member), (span, String::new())],
        };
        self.splice(path, choices, &expected)
    }

    /// Makes a list or a map what it was, if it is empty again. Returns whether it was.
    pub fn restore(&mut self, Hollow { path, was }: &Hollow) -> Result<bool, Problem> {
        let is_top = path.0.is_empty();
        let is_empty = if is_top { self.root.is_empty() } else { self.is_empty_at(path)? };
        match was {
            _ if !is_empty || self.is_missing => return Ok(false),
            Was::Missing if is_top => *self = Self::read(None, None)?,
            Was::Missing => self.put(path, 0, None)?,
            Was::Text(text) => *self = Self::read(Some(text), None)?,
            Was::Entry(piece) => self.put(path, 0, Some(piece))?,
        }
        Ok(true)
    }

    fn is_empty_at(&self, path: &Path) -> Result<bool, Problem> {
        Ok(self.find(path)?.1.first().is_some_and(|entry| entry.value.is_empty()))
    }

    fn reach(&self, path: &Path) -> Result<Reach<'_>, Problem> {
        let mut reach = Reach { node: &self.root, depth: 0, parent: None };
        for (depth, step) in path.0.iter().enumerate() {
            let node = reach.node;
            let found = match node.kind {
                _ if node.is_null() => break,
                Kind::Collection { is_map: true, .. } => "a map",
                Kind::Collection { .. } => "a list",
                Kind::Scalar { .. } => "a single value",
                Kind::Alias(_) => "an alias",
            };
            let wanted = if matches!(step, Step::Field(_)) { "a map" } else { "a list" };
            if found != wanted {
                let place = reach.parent.map(|(_, entry)| format!("the entry on line {}", self.line(entry)));
                return Err(format!("{} is {found}, not {wanted}", place.as_deref().unwrap_or("the document")));
            }
            let mut entries = node.members().iter().filter(|member| depth + 1 < path.0.len() && member.is(step));
            match (entries.next(), entries.next()) {
                (None, _) => break,
                (Some(entry), None) => {
                    reach = Reach { node: &entry.value, depth: depth + 1, parent: Some((node, entry)) };
                }
                (_, Some(second)) => return Err(format!("line {}: the map has this key already", self.line(second))),
            }
        }
        Ok(reach)
    }

    fn find(&self, path: &Path) -> Result<(Reach<'_>, Vec<&Member>), Problem> {
        let reach = self.reach(path)?;
        let found = reach.node.members().iter().filter(|member| member.is(&path.0[reach.depth])).collect();
        Ok((reach, found))
    }

    fn line(&self, member: &Member) -> usize {
        self.text[..member.span.start].matches('\n').count() + 1
    }

    fn starts_its_line(&self, member: &Member) -> bool {
        self.text[line_start(&self.text, member.span.start)..member.span.start].trim().is_empty()
    }

    fn layout(&self, collection: &Node) -> Layout {
        match (self.is_json, collection.is_flow()) {
            (true, _) => Layout::Json,
            (false, true) => Layout::Flow,
            (false, false) => Layout::Block,
        }
    }

    fn piece(&self, collection: &Node, member: &Member) -> Piece {
        Piece {
            source: self.text[member.span.clone()].to_owned(),
            layout: self.layout(collection),
            indentation: indentation(&self.text, member.span.start),
            json: member.value.json(),
        }
    }

    /// After the last member; or else before it, since a line that follows a block scalar can change that.
    fn beside(&self, collection: &Node, last: &Member, step: &Step, value: &Value) -> Vec<Splice> {
        let (layout, roomy) = (self.layout(collection), self.starts_its_line(last));
        let Range { start, end } = last.span;
        let depth = indentation(&self.text, start);
        let new = Piece::new(step, value, layout, roomy).fitted(step, layout, depth);
        let comma = if layout == Layout::Block { "" } else { "," };
        let gap =
            if roomy { format!("\n{}", &self.text[line_start(&self.text, start)..start]) } else { " ".to_owned() };
        vec![(end..end, format!("{comma}{gap}{new}")), (start..start, format!("{new}{comma}{gap}"))]
    }

    /// Fills a null, `[]` or `{}`.
    fn as_only_member(&self, reach: &Reach<'_>, step: &Step, value: &Value) -> Splice {
        let (text, span) = (&self.text, reach.node.span.clone());
        let block = |depth| Piece::new(step, value, Layout::Block, true).fitted(step, Layout::Block, depth);
        let json = enclose(step, value);
        match reach.parent {
            None if self.is_json && span.is_empty() => (0..text.len(), format!("{json:#}\n")),
            None if span.is_empty() => {
                let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
                (text.len()..text.len(), format!("{gap}{}\n", block(0)))
            }
            None if !self.is_json => (span.clone(), block(indentation(text, span.start))),
            Some((map, entry)) if !map.is_flow() => {
                let (depth, end) = (indentation(text, entry.span.start) + 2, entry.span.end);
                let (start, comment) = (text[..span.start].trim_end_matches(' ').len(), &text[span.end..end]);
                (start..end, format!("{comment}\n{:depth$}{}", "", block(depth)))
            }
            _ => (span, crate::yaml::as_json(&json)),
        }
    }

    /// The member and one comma. A comment beside it stays.
    fn between_brackets(&self, collection: &Node, member: &Member) -> Range<usize> {
        let Range { start, end } = member.span;
        let previous = collection.members().iter().rfind(|it| it.span.start < start);
        let range = match (previous, collection.members().iter().find(|it| it.span.start > start)) {
            (Some(previous), _) => previous.span.end..end,
            (None, Some(next)) => start..next.span.start,
            (None, None) => collection.span.start + 1..collection.span.end - 1,
        };
        let gaps = [range.start..start, end..range.end];
        if !gaps.into_iter().any(|gap| self.text.get(gap).is_none_or(|gap| gap.contains('#'))) {
            return range;
        }
        start..self.text[end..].trim_start().strip_prefix(',').map_or(end, |rest| self.text.len() - rest.len())
    }

    fn out_of_block(&self, reach: &Reach<'_>, member: &Member) -> Splice {
        // A block cannot be empty, and unlike a dash, a bracket must stand deeper than its key.
        if reach.node.members().len() == 1 {
            let gap = if reach.parent.is_some() { "  " } else { "" };
            return (member.span.clone(), format!("{gap}{}", if reach.node.is_map() { "{}" } else { "[]" }));
        }
        let (start, end) = (line_start(&self.text, member.span.start), member.span.end);
        let range = match self.text[end..].find('\n') {
            Some(length) => start..end + length + 1,
            None => line_end(&self.text, line_start(&self.text, start.saturating_sub(1)))..end,
        };
        (range, String::new())
    }

    /// Makes the first of the changes that leaves these values, as JSON, at the path, and all else as it was.
    fn splice(&mut self, path: &Path, choices: Vec<Splice>, expected: &[String]) -> Result<(), Problem> {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let format = if self.is_json { Format::Json } else { Format::Yaml };
        let (rest, mut line) = (self.all_but(path), 1);
        for (range, new) in choices {
            let Some((before, after)) = self.text.get(..range.start).zip(self.text.get(range.end..)) else { continue };
            line = before.matches('\n').count() + 1;
            let text = [self.mark, before, &new.replace('\n', newline), after].concat();
            let Ok(next) = Self::read(Some(&text), Some(format)) else { continue };
            let values = next.find(path).map(|(_, found)| found.iter().map(|it| it.value.json()).collect::<Vec<_>>());
            if values.is_ok_and(|values| values == expected) && next.all_but(path) == rest {
                *self = next;
                return Ok(());
            }
        }
        Err(format!("line {line}: a change here would alter other parts, as it does if they refer to an anchor in it"))
    }

    /// Everything that branches off the path, by depth.
    fn all_but(&self, path: &Path) -> Vec<(usize, String)> {
        let (mut rest, mut members) = (Vec::new(), self.root.members());
        for (depth, step) in path.0.iter().enumerate() {
            rest.extend(members.iter().filter(|member| !member.is(step)).map(|member| (depth, member.json())));
            members = members.iter().find(|member| member.is(step)).map_or(&[], |member| member.value.members());
        }
        rest
    }
}

/// The map or the list that has only this member.
fn enclose(step: &Step, value: &Value) -> Value {
    if let Step::Field(name) = step { json!({ name: value }) } else { json!([value]) }
}

//! Finds the line on which a field is written.

use std::collections::HashMap;

use serde_saphyr::granit_parser::Event;

use super::tree::parser;

/// The line of every field of a document that is known to be readable.
#[derive(Debug)]
pub struct Lines {
    line: u64,
    children: HashMap<String, Self>,
}

impl Lines {
    /// Those of the text's first document, if it has one.
    pub fn of(text: &str) -> Option<Self> {
        let mut events = parser(text).map_while(Result::ok).map(|(event, span)| (event, span.start.line() as u64));
        let (first, line) = events.find(|(event, _)| event.is_node())?;
        Some(Self::read(&first, line, &mut events))
    }

    /// The line of a field, or else of its nearest parent. A list's items go by their positions.
    pub fn at(&self, path: &[&str]) -> u64 {
        let child = path.split_first().and_then(|(step, rest)| Some(self.children.get(*step)?.at(rest)));
        child.unwrap_or(self.line)
    }

    /// Reads the rest of the node that starts with `first`.
    fn read<'a>(first: &Event<'a>, line: u64, events: &mut impl Iterator<Item = (Event<'a>, u64)>) -> Self {
        let (mut children, is_map) = (HashMap::new(), matches!(first, Event::MappingStart { .. }));
        if is_map || matches!(first, Event::SequenceStart { .. }) {
            while let Some((mut node, line)) = events.next().filter(|(event, _)| event.is_node()) {
                let mut step = children.len().to_string();
                if is_map {
                    step = node.scalar().map(|(key, _)| key.to_string()).unwrap_or_default();
                    // A key may be a map or a list itself.
                    Self::read(&node, line, events);
                    let Some((value, _)) = events.next() else { break };
                    node = value;
                }
                children.entry(step).or_insert(Self::read(&node, line, events));
            }
        }
        Self { line, children }
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case(&[], 2)]
    #[case(&["b"], 3)]
    #[case(&["b", "1", "c"], 6)]
    #[case(&["b", "1", "missing"], 5)]
    #[case(&["c", "deeper"], 7)]
    fn a_field_or_its_nearest_parent_gives_the_line(#[case] path: &[&str], #[case] line: u64) {
        let text = "# note\na: {c: [b]}\nb:\n  - c: 1\n  - d: 1\n    c: 2\nc: 3\n";
        assert_eq!(super::Lines::of(text).unwrap().at(path), line);
    }
}

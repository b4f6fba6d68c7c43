//! Finds the line on which a field is written.

use serde_saphyr::granit_parser::Event;

use super::tree::parser;

/// The line of a field in the first document, or else of its nearest parent. A list's items go by their positions.
pub fn line_of(text: &str, path: &[&str]) -> Option<u64> {
    let mut events = parser(text).map_while(Result::ok).map(|(event, span)| (event, span.start.line() as u64));
    let (mut node, mut line) = events.find(|(event, _)| event.is_node())?;
    for step in path {
        let Some(found) = child(&node, step, &mut events) else { break };
        (node, line) = found;
    }
    Some(line)
}

/// The first event of the child, and the line of its key or its own.
fn child<'a>(
    parent: &Event<'a>,
    step: &str,
    events: &mut impl Iterator<Item = (Event<'a>, u64)>,
) -> Option<(Event<'a>, u64)> {
    let is_map = opens(parent).then_some(matches!(parent, Event::MappingStart { .. }))?;
    let mut position = 0;
    loop {
        let (mut node, line) = events.next().filter(|(event, _)| event.is_node())?;
        let is_wanted =
            if is_map { node.scalar().is_some_and(|(key, _)| key == step) } else { step.parse() == Ok(position) };
        if is_map {
            skip(&node, events)?;
            node = events.next()?.0;
        }
        if is_wanted {
            return Some((node, line));
        }
        skip(&node, events)?;
        position += 1_usize;
    }
}

fn opens(event: &Event<'_>) -> bool {
    matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. })
}

/// Passes over the rest of the node that starts with `first`.
fn skip<'a>(first: &Event<'a>, events: &mut impl Iterator<Item = (Event<'a>, u64)>) -> Option<()> {
    let mut depth = usize::from(opens(first));
    while depth > 0 {
        match events.next()?.0 {
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => depth -= 1,
            event => depth += usize::from(opens(&event)),
        }
    }
    Some(())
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
        assert_eq!(super::line_of(text, path), Some(line));
    }
}

//! A Markdown table of each scenario against each cluster and engine.

use std::collections::{BTreeMap, BTreeSet};

use super::{Grade, Role, Run};

/// Each cell has the newest verdict in `runs`, so that runs of a few scenarios add up. A scenario that was only ever
/// skipped says so, and one that no run selected has an empty cell.
pub fn render(runs: &[Run]) -> String {
    let mut columns = BTreeMap::<_, BTreeMap<_, _>>::new();
    for run in runs {
        let column = columns.entry(format!("{} on {}", run.engine, run.cluster)).or_default();
        for subject in run.subjects().into_iter().filter(|subject| subject.role == Role::Scenario) {
            let cell = column.entry(subject.name).or_insert(subject.grade);
            if !matches!(subject.grade, Grade::Skipped | Grade::Interrupted) {
                *cell = subject.grade;
            }
        }
    }
    let line = |first: &str, rest: Vec<String>| format!("| {first} | {} |\n", rest.join(" | "));
    let mut table = line("Scenario", columns.keys().map(|title| escape(title)).collect());
    table += &line("---", vec!["---".to_owned(); columns.len()]);
    for name in columns.values().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let cells = columns.values().map(|column| column.get(name).map_or("", |grade| grade.as_str()).to_owned());
        table += &line(&escape(name), cells.collect());
    }
    let passes = columns.values().map(|column| column.values().filter(|grade| **grade == Grade::Passed).count());
    table + &line("**Passed**", passes.map(|count| count.to_string()).collect())
}

fn escape(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || matches!(c, ' ' | '-');
    text.chars().map(|c| if plain(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }).collect()
}

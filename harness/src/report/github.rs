//! Annotations and the step summary of GitHub Actions.

use std::{io::Write as _, path::PathBuf};

use kubesync_infra::files::cannot;
use kubesync_runner::outcome::Place;
use maud::html;

use super::{Grade, Run, seconds};

/// GitHub drops a summary of over 1 MiB.
const EVIDENCE_BUDGET: usize = 512 << 10;
const MAX_WARNINGS: usize = 100;

/// Whether this is a step of a workflow.
pub fn is_here() -> bool {
    std::env::var("GITHUB_ACTIONS").as_deref() == Ok("true")
}

/// Adds the run to the step's summary.
pub fn add_summary(run: &Run) -> anyhow::Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from) else { return Ok(()) };
    let file = std::fs::File::options().create(true).append(true).open(&path);
    Ok(file.and_then(|mut file| file.write_all(summary(run).as_bytes())).map_err(cannot("append to", &path))?)
}

/// A workflow command that marks a line of a file, or else the run.
pub fn annotation(level: &str, place: Option<&Place>, title: &str, text: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.map(|place| format!("file={},line={},", property(&place.file), place.line));
    format!("::{level} {}title={}::{}", place.unwrap_or_default(), property(title), data(text))
}

/// One workflow command for each subject that failed, flaked or has a warning.
pub fn annotations(run: &Run) -> Vec<String> {
    let annotations = run.subjects().into_iter().filter_map(|subject| {
        let Some(failure) = subject.attempts.iter().find_map(|case| case.outcome.verdict.failure()) else {
            return subject.warning().map(|warning| annotation("warning", None, subject.name, warning));
        };
        let level = if subject.grade == Grade::Flaky { "warning" } else { "error" };
        let title = format!("{} {}", subject.name, subject.grade.as_str());
        Some(annotation(level, failure.place.as_ref(), &title, &failure.to_string()))
    });
    annotations.collect()
}

/// The verdict, the evidence and a table, as one line of HTML: Markdown is not interpreted inside such a line.
pub fn summary(run: &Run) -> String {
    let subjects = run.subjects();
    let mut spent = 0;
    let failures = subjects.iter().filter_map(|subject| {
        let failure = subject.attempts.iter().find_map(|case| case.outcome.verdict.failure())?;
        let title = html! { (subject.name) " " (subject.grade.as_str()) ": " (failure.message) };
        Some(one_line(&html! { details { summary { (title) } pre { (failure) } } }.into_string()))
    });
    let failures: String = failures
        .take_while(|details| {
            spent += details.len();
            spent < EVIDENCE_BUDGET
        })
        .collect();
    let summary = html! {
        h3 { "kubesync on " (run.context()) ". " (run.headline()) }
        @if let Some(reason) = &run.incomplete { p { "Incomplete: " (reason) } }
        (maud::PreEscaped(failures))
        @for (name, warning) in subjects.iter().filter_map(|it| Some((it.name, it.warning()?))).take(MAX_WARNINGS) {
            p { "Warning in " (name) ": " (warning) }
        }
        details {
            summary { "All cases" }
            table {
                @for subject in &subjects {
                    tr { td { (subject.grade.as_str()) } td { (subject.name) } td { (seconds(subject.duration())) } }
                }
            }
        }
    };
    format!("\n{}\n\n", one_line(&summary.into_string()))
}

fn one_line(html: &str) -> String {
    html.replace('\n', "&#10;").replace('\r', "&#13;")
}

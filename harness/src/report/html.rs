//! `report.html`: one file, with no script and nothing to fetch.

use std::collections::BTreeMap;
use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::history::{self, Track};
use super::model::Subject;
use super::{Case, Grade, Role, Run, Shard, seconds};
use crate::exit::Exit;
use kubesync_runner::outcome::{Event, Failure, Lane, Verdict};

/// How many of a scenario's newest attempts its history draws.
const DRAWN_ATTEMPTS: usize = 40;

/// The newest run on each cluster and engine in full, and each scenario's history if it has one.
pub fn render(runs: &[Run]) -> String {
    let (latest, tracks) = (history::latest(runs), history::tracks(runs));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "kubesync" @if let [only] = latest[..] { " · " (only.headline()) } }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                @for (number, run) in latest.iter().enumerate() { (run_section(number, run)) }
                @if tracks.iter().any(|track| track.attempts.len() > 1) { (history_section(runs.len(), &tracks)) }
            }
        }
    };
    page.into_string()
}

fn run_section(number: usize, run: &Run) -> Markup {
    let tone = match run.exit() {
        Exit::Passed => Grade::Passed,
        Exit::Failed => Grade::Failed,
        Exit::Usage | Exit::Infrastructure => Grade::Broken,
    };
    let (scenarios, testbeds): (Vec<_>, Vec<_>) =
        run.subjects().into_iter().partition(|subject| subject.role == Role::Scenario || subject.grade > Grade::Passed);
    let rows: Vec<_> = (scenarios.iter().chain(&testbeds).zip(1..))
        .map(|(it, row): (_, u32)| (format!("case-{number}-{row}"), it))
        .collect();
    let is_warned = |subject: &Subject| subject.warning().is_some();
    let notable: Vec<_> =
        rows.iter().filter(|(_, subject)| subject.grade > Grade::Known || is_warned(subject)).collect();
    html! {
        section {
            h1 class=(tone.as_str()) { (run.headline()) }
            dl {
                (fact("cluster", &run.cluster))
                (fact("engine", &run.engine))
                @if run.shard != Shard::WHOLE { (fact("shard", &run.shard.to_string())) }
                (fact("started", &format!("{:.0}", run.started)))
                @for (name, value) in &run.facts { (fact(name, value)) }
            }
            @if let Some(reason) = &run.incomplete { p.notice.broken { "Incomplete: " (reason) } }
            @if notable.len() > 1 || notable.iter().any(|(_, subject)| is_warned(subject)) {
                ol.index {
                    @for (id, subject) in notable {
                        li { (badge_of(subject)) a href={ "#" (id) } { (subject.name) } span.remark { (remark(subject)) } }
                    }
                }
            }
            @for (id, subject) in &rows { (subject_row(id, subject)) }
        }
    }
}

fn fact(name: &str, value: &str) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

fn badge(grade: Grade) -> Markup {
    html! { span class={ "badge " (grade.as_str()) } { (grade.as_str()) } }
}

fn badge_of(subject: &Subject) -> Markup {
    let is_doubtful = subject.grade == Grade::Passed && subject.warning().is_some();
    if is_doubtful {
        html! { span.badge.flaky { "warning" } }
    } else {
        badge(subject.grade)
    }
}

/// Why it did not simply pass.
fn remark<'a>(subject: &Subject<'a>) -> &'a str {
    let remark = subject.attempts.iter().find_map(|case| match &case.outcome.verdict {
        Verdict::Skipped { reason } | Verdict::Known { reason } => Some(reason),
        verdict => verdict.failure().map(|failure| &failure.message),
    });
    remark.map(String::as_str).or(subject.warning()).unwrap_or_default()
}

fn subject_row(id: &str, subject: &Subject) -> Markup {
    html! {
        details.subject id=(id) open[subject.grade >= Grade::Broken] {
            summary {
                (badge_of(subject))
                b { (subject.name) }
                span.remark { (remark(subject)) }
                span.time { (seconds(subject.duration())) }
            }
            @for (number, case) in (1..).zip(&subject.attempts) {
                div.attempt {
                    @if subject.attempts.len() > 1 { h3 { "Attempt " (number) " " (badge((&case.outcome.verdict).into())) } }
                    @if let Some(failure) = case.outcome.verdict.failure() { (message(failure)) }
                    @for warning in &case.outcome.warnings { p.notice.flaky { "Warning: " (warning) } }
                    @if !case.outcome.steps.is_empty() { (timeline(case)) }
                    @for evidence in case.outcome.verdict.failure().iter().flat_map(|failure| &failure.evidence) {
                        h4 { (evidence.title) } pre { (evidence.text) }
                    }
                    @if !case.outcome.events.is_empty() { (event_list(&case.outcome.events)) }
                }
            }
        }
    }
}

/// `part` as a CSS percentage of `whole`.
fn share(part: Duration, whole: Duration) -> String {
    format!("{:.2}%", 100.0 * part.div_duration_f64(whole.max(Duration::from_nanos(1))).min(1.0))
}

fn timeline(case: &Case) -> Markup {
    let share = |part| share(part, case.duration);
    let mut lanes = BTreeMap::<_, Vec<_>>::new();
    for event in &case.outcome.events {
        lanes.entry(event.lane).or_default().push(event);
    }
    html! {
        div.timeline {
            span {}
            div.axis { @for quarter in 0..=4 { span { (seconds(case.duration * quarter / 4)) } } }
            span {}
            @for step in &case.outcome.steps {
                @let grade = if step.passed { Grade::Passed } else { Grade::Failed };
                span.label title=(step.title) { @if let Some(place) = &step.place { small title=(place) { "line " (place.line) " " } } (step.title) }
                div.track { i class=(grade.as_str()) style={ "left:" (share(step.start)) ";width:" (share(step.duration)) } {} }
                span.time { (seconds(step.duration)) }
            }
            @for (lane, events) in &lanes {
                span.label.lane { (lane_name(*lane)) }
                div.track {
                    @for event in events { i.tick style={ "left:" (share(event.at)) } title={ (seconds(event.at)) " " (event.text) } {} }
                }
                span.time { "×" (events.len()) }
            }
        }
    }
}

fn lane_name(lane: Lane) -> &'static str {
    match lane {
        Lane::Commit => "commits",
        Lane::Request => "requests",
        Lane::Gate => "gates and faults",
        Lane::Object => "object changes",
    }
}

fn message(failure: &Failure) -> Markup {
    html! {
        p.notice.failed { @if let Some(place) = &failure.place { code { (place) } " " } (failure.message) }
    }
}

fn event_list(events: &[Event]) -> Markup {
    let mut events: Vec<_> = events.iter().collect();
    events.sort_by_key(|event| event.at);
    html! {
        details.events {
            summary { "The events in order" }
            pre { @for event in events { (format!("{:8.3}s  {:16}  {}\n", event.at.as_secs_f64(), lane_name(event.lane), event.text)) } }
        }
    }
}

fn history_section(runs: usize, tracks: &[Track]) -> Markup {
    html! {
        section {
            h2 { "History over " (runs) @if runs == 1 { " run" } @else { " runs" } }
            table {
                tr { @for title in ["Scenario", "On", "Passed", "Median", "Trend", "Durations, oldest first"] { th { (title) } } }
                @for track in tracks {
                    @let drawn = &track.attempts[track.attempts.len().saturating_sub(DRAWN_ATTEMPTS)..];
                    @let longest = drawn.iter().map(|(_, duration)| *duration).max().unwrap_or_default();
                    tr {
                        @for cell in [&track.name, &track.context, &track.pass_rate(), &track.typical(), &track.trend()] { td { (cell) } }
                        td { div.spark {
                            @for (grade, duration) in drawn {
                                i class=(grade.as_str()) style={ "height:" (share(*duration, longest)) } title={ (grade.as_str()) " in " (seconds(*duration)) } {}
                            }
                        } }
                    }
                }
            }
        }
    }
}

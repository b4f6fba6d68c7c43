//! The result, for people.

use kubesync_runner::{
    EnginePlan, Plan,
    verify::{Findings, Problem},
};

use super::{Exit, Judgement};

const INDENT: &str = "            ";

pub fn of(judgement: &Judgement<'_>, plan: &Plan) -> String {
    let Findings { notes, unchecked, changes, released, errors, used_cluster, .. } = &judgement.findings;
    let mut lines: Vec<_> = warnings(judgement).iter().map(|warning| format!("warning   {warning}")).collect();
    lines.extend(notes.iter().map(|note| format!("note      {}", note.text)));
    lines.extend(unchecked.iter().map(|kind| format!("unchecked {kind}")));
    lines.extend(changes.created.iter().map(|id| format!("created   {id}")));
    for (id, fields) in &changes.changed {
        lines.push(format!("changed   {id}"));
        lines.extend(fields.iter().map(|field| format!("{INDENT}{field}")));
    }
    lines.extend(changes.removed.iter().map(|id| format!("pruned    {id}")));
    lines.extend(released.iter().map(|id| format!("released  {id}")));
    for Problem { stage, error, at } in errors {
        lines.push(format!("error     {stage}: {error}"));
        lines.extend(at.iter().map(|at| format!("{INDENT}at {}:{}", judgement.file(at), at.line)));
    }
    lines.extend((!lines.is_empty()).then(String::new));
    lines.push(verdict(judgement));
    if judgement.unjudged().is_none() {
        let is_builtin = matches!(plan.engine, EnginePlan::Builtin);
        let engine = if is_builtin { "kubesync's built-in engine" } else { "Config Sync" };
        let place =
            if *used_cluster { format!("on a {} cluster", plan.cluster_name()) } else { "with no cluster".into() };
        lines.push(format!("The verdict is that of {engine}, {place}."));
    }
    lines.push(format!("The folder was read in the {} format.", judgement.format()));
    lines.iter().map(|line| inert(line)).collect::<Vec<_>>().join("\n")
}

/// What the earlier revision and the options give cause for, and then the folder's own warnings.
pub fn warnings(judgement: &Judgement<'_>) -> Vec<String> {
    let (args, findings) = (judgement.args, &judgement.findings);
    let from = args.from.as_deref().unwrap_or_default();
    let earlier =
        findings.earlier_errors.iter().map(|it| format!("{from} itself does not sync: {}: {}", it.stage, it.error));
    let idle =
        (args.fail_on.is_some() && args.from.is_none()).then(|| "without --from, nothing can be pruned".to_owned());
    earlier.chain(idle).chain(findings.warnings.iter().map(|warning| warning.text.clone())).collect()
}

pub fn verdict(judgement: &Judgement<'_>) -> String {
    let (title, Findings { changes, errors, .. }) = (judgement.title(), &judgement.findings);
    if let Some(reason) = judgement.unjudged() {
        return format!("{title} cannot be judged: {}", reason.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    let verdict = if errors.is_empty() { "syncs" } else { "does not sync" };
    let how = judgement
        .args
        .from
        .as_ref()
        .map_or("onto an empty cluster".into(), |from| format!("as an upgrade from {from}"));
    let [created, changed, pruned] = [changes.created.len(), changes.changed.len(), changes.removed.len()];
    let refusal = if judgement.prunes_unasked() { ", which --fail-on prune forbids" } else { "" };
    format!("{title} {verdict} {how}: {created} created, {changed} changed, {pruned} pruned{refusal}")
}

pub fn tally(judgements: &[Judgement<'_>]) -> String {
    let count = |exit| judgements.iter().filter(|judgement| judgement.exit() == exit).count();
    let [passed, failed, unjudged] = [Exit::Passed, Exit::Failed, Exit::Infrastructure].map(count);
    format!("{passed} passed, {failed} failed, {unjudged} without a verdict")
}

/// A file's name or a server's message must not drive a terminal, or pass for a command of GitHub Actions.
pub fn inert(line: &str) -> String {
    let escaped = line.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() });
    let line = escaped.collect::<String>().replace("##[", "##\\[");
    if line.trim_start().starts_with("::") { line.replacen("::", "\\::", 1) } else { line }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("a\n::error::b \u{1b}[2J é", "a\\n::error::b \\u{1b}[2J é")]
    #[case("  ::stop-commands::a", "  \\::stop-commands::a")]
    #[case("in ##[error]a", "in ##\\[error]a")]
    fn a_line_stays_text(#[case] line: &str, #[case] shown: &str) {
        assert_eq!(super::inert(line), shown);
    }
}

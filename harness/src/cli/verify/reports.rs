//! The result as the reports of a run, with a case for each verdict, and for GitHub Actions.

use std::{io::Write as _, path::Path, time::Instant};

use kubesync_runner::{
    Plan,
    outcome::{Evidence, Failure, Outcome, Place, Verdict},
    verify::Location,
};

use super::{Exit, Judgement, say, text, usage};
use crate::{
    report::{Artifacts, Case, Role, Run, Shard, github},
    run::facts,
    terminal::AboveBars,
};

pub struct Reports {
    artifacts: Option<Artifacts>,
    run: Run,
    started: Instant,
}

impl Reports {
    /// Writes the reports of a run that has not finished, in place of any from an earlier one.
    pub async fn start(folder: Option<&Path>, plan: &Plan) -> anyhow::Result<Self> {
        let artifacts = folder.map(Artifacts::create).transpose().map_err(usage)?;
        let run = Run {
            started: jiff::Timestamp::now(),
            duration: std::time::Duration::ZERO,
            cluster: plan.cluster_name().to_owned(),
            engine: plan.engine_name().to_owned(),
            shard: Shard::WHOLE,
            facts: if artifacts.is_some() { facts::of_this_run().await } else { [].into() },
            incomplete: Some("verify did not reach its end".to_owned()),
            cases: Vec::new(),
        };
        let mut reports = Self { artifacts, run, started: Instant::now() };
        reports.write().map(|()| reports)
    }

    pub fn add(&mut self, judgement: &Judgement<'_>) -> anyhow::Result<()> {
        let verdict = match judgement.exit() {
            Exit::Passed => Verdict::Passed,
            Exit::Failed => Verdict::Failed(failure(judgement)),
            Exit::Usage | Exit::Infrastructure => Verdict::Broken(failure(judgement)),
        };
        let findings = &judgement.findings;
        let mut warnings = text::warnings(judgement);
        warnings.extend(findings.notes.iter().map(|note| note.text.clone()));
        warnings.extend(findings.unchecked.iter().map(|kind| format!("the kind {kind} is unchecked")));
        let outcome = Outcome { warnings: warnings.iter().map(|it| text::inert(it)).collect(), ..verdict.into() };
        let (name, duration) = (text::inert(&judgement.title()), judgement.duration);
        self.run.cases.push(Case { name, role: Role::Scenario, round: 0, duration, outcome });
        self.write()
    }

    /// If stdout `is_taken` by a document, GitHub gets its annotations on stderr.
    pub fn finish(mut self, judgements: &[Judgement<'_>], is_taken: bool) -> anyhow::Result<Run> {
        self.run.incomplete = None;
        self.write()?;
        if github::is_here() {
            for annotation in judgements.iter().flat_map(annotations) {
                if is_taken { writeln!(AboveBars, "{annotation}").unwrap_or_default() } else { say(annotation) }
            }
            if let Err(error) = github::add_summary(&self.run) {
                tracing::warn!("{error:#}");
            }
        }
        Ok(self.run)
    }

    fn write(&mut self) -> anyhow::Result<()> {
        self.run.duration = self.started.elapsed();
        if let Some(artifacts) = &self.artifacts {
            artifacts.write_verdicts(&self.run)?;
            artifacts.write_details(&self.run)?;
        }
        Ok(())
    }
}

fn failure(judgement: &Judgement<'_>) -> Failure {
    let findings = &judgement.findings;
    let errors = findings.errors.iter().map(|problem| {
        let at = problem.at.iter().map(|at| format!("{}:{}: ", judgement.file(at), at.line)).next();
        text::inert(&format!("{}{}", at.unwrap_or_default(), problem.error))
    });
    let errors: Vec<_> = errors.collect();
    let pruned: Vec<_> = findings.changes.removed.iter().map(ToString::to_string).collect();
    let evidence = [Evidence::new("errors", errors.join("\n")), Evidence::new("pruned", pruned.join("\n"))];
    Failure {
        message: errors.first().cloned().unwrap_or_else(|| text::inert(&text::verdict(judgement))),
        place: findings.errors.iter().find_map(|problem| problem.at.first()).map(|at| place(judgement, at)),
        evidence: evidence.into_iter().filter(|evidence| !evidence.text.is_empty()).collect(),
    }
}

/// GitHub wants a path from the top of the repository.
fn place(judgement: &Judgement<'_>, at: &Location) -> Place {
    let file = if judgement.subject.tree.is_repository() { at.path.clone() } else { judgement.file(at) };
    Place { file: text::inert(&file), line: at.line }
}

fn annotations(judgement: &Judgement<'_>) -> Vec<String> {
    let annotate = |level, at: Option<&Location>, text: &str| {
        let (place, title) = (at.map(|at| place(judgement, at)), text::inert(&judgement.title()));
        github::annotation(level, place.as_ref(), &title, &text::inert(text))
    };
    let (findings, mut all) = (&judgement.findings, Vec::new());
    for problem in &findings.errors {
        let places = problem.at.iter().map(Some).chain(problem.at.is_empty().then_some(None));
        all.extend(places.map(|at| annotate("error", at, &problem.error.to_string())));
    }
    if judgement.unjudged().is_some() || judgement.prunes_unasked() {
        all.push(annotate("error", None, &text::verdict(judgement)));
    }
    for (level, remarks) in [("warning", &findings.warnings), ("notice", &findings.notes)] {
        all.extend(remarks.iter().map(|remark| annotate(level, remark.at.as_ref(), &remark.text)));
    }
    all
}

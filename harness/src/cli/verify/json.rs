//! The result, for programs.

use kubesync_objects::ObjectId;
use kubesync_runner::{
    Plan,
    verify::{Findings, Problem},
};
use serde_json::{Value, json};

use super::{Exit, Judgement, text};

const VERSION: u32 = 1;

pub fn of(judgements: &[Judgement<'_>], plan: &Plan, exit: Exit) -> String {
    let results: Vec<_> = judgements.iter().map(result).collect();
    let document =
        json!({ "version": VERSION, "engine": plan.engine_name(), "exit_code": exit as u8, "results": results });
    // GitHub Actions takes this for a command anywhere in a line. In JSON it can only be inside a string.
    format!("{document:#}").replace("##[", "##\\u005b")
}

fn result(judgement: &Judgement<'_>) -> Value {
    let Findings { errors, notes, unchecked, changes, released, .. } = &judgement.findings;
    let changed = changes.changed.iter().map(|(id, fields)| {
        let mut changed = object(id);
        changed["fields"] = json!(fields);
        changed
    });
    json!({
        "folder": judgement.subject.named.to_string_lossy(),
        "cluster_name": judgement.cluster_name,
        "source_format": judgement.format(),
        "verdict": match judgement.exit() {
            Exit::Passed => "passed",
            Exit::Failed => "failed",
            Exit::Usage | Exit::Infrastructure => "unjudged",
        },
        "reason": judgement.unjudged(),
        "errors": errors.iter().map(|problem| error(judgement, problem)).collect::<Value>(),
        "warnings": text::warnings(judgement),
        "notes": notes.iter().map(|note| note.text.as_str()).collect::<Value>(),
        "unchecked": unchecked,
        "created": changes.created.iter().map(object).collect::<Value>(),
        "changed": changed.collect::<Value>(),
        "pruned": changes.removed.iter().map(object).collect::<Value>(),
        "released": released.iter().map(object).collect::<Value>(),
    })
}

fn error(judgement: &Judgement<'_>, Problem { stage, error, at }: &Problem) -> Value {
    json!({
        "stage": stage.to_string(),
        "code": error.code,
        "message": error.to_string(),
        "file": at.first().map(|at| judgement.file(at)),
        "line": at.first().map(|at| at.line),
        "also": at.iter().skip(1).map(|at| json!({ "file": judgement.file(at), "line": at.line })).collect::<Value>(),
    })
}

fn object(ObjectId { group, kind, namespace, name }: &ObjectId) -> Value {
    json!({ "group": group, "kind": kind, "namespace": namespace, "name": name })
}

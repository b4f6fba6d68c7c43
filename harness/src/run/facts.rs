//! What a run tested, and which job ran it.

use std::collections::BTreeMap;

use kubesync_source::git;

/// Each fact, and the variables of Prow and GitHub Actions that may hold it.
const FROM_VARIABLES: [(&str, &[&str]); 4] = [
    ("commit", &["PULL_PULL_SHA", "PULL_BASE_SHA", "GITHUB_SHA"]),
    ("job", &["JOB_NAME", "GITHUB_JOB"]),
    ("build", &["BUILD_ID"]),
    ("workflow-run", &["GITHUB_RUN_ID"]),
];

/// What a report says of the program, and of the job that ran it.
pub async fn of_this_run() -> BTreeMap<String, String> {
    let mut facts = BTreeMap::from([("kubesync".to_owned(), env!("CARGO_PKG_VERSION").to_owned())]);
    // A periodic job has no variable for its commit.
    if let Ok(commit) = git::client_in(".".as_ref()).args(["rev-parse", "HEAD"]).text().await {
        facts.insert("commit".to_owned(), commit);
    }
    for (fact, variables) in FROM_VARIABLES {
        let value = variables.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        facts.extend(value.map(|value| (fact.to_owned(), value)));
    }
    facts
}

//! Helm's ranges of versions, in terms of Cargo's.

use semver::{Version, VersionReq};

/// Whether the version is in the range. An empty range has every version but the pre-releases.
pub(super) fn contains(range: &str, version: &Version) -> bool {
    range.split("||").any(|alternative| {
        let terms = terms(alternative);
        // Unlike Cargo, Helm lets in the pre-releases of any version once the range names one.
        let admits_pre_releases = terms.iter().any(|(_, bound)| bound.contains('-'));
        (version.pre.is_empty() || admits_pre_releases)
            && terms.iter().all(|(operator, bound)| holds(operator, bound, version))
    })
}

/// Each operator with its version.
fn terms(text: &str) -> Vec<(String, &str)> {
    if let Some((low, high)) = text.split_once(" - ") {
        return vec![(">=".to_owned(), low.trim()), ("<=".to_owned(), high.trim())];
    }
    let (mut terms, mut operator) = (Vec::new(), String::new());
    for word in text.split([' ', ',']) {
        let bound = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
        operator.push_str(&word[..word.len() - bound.len()]);
        if !bound.is_empty() {
            terms.push((std::mem::take(&mut operator), bound));
        }
    }
    terms
}

fn holds(operator: &str, bound: &str, version: &Version) -> bool {
    let bound = bound.trim_start_matches('v');
    let (operator, is_negated) = match operator {
        "" | "=" => ("=", false),
        "!=" => ("=", true),
        "~>" => ("~", false),
        "=>" => (">=", false),
        "=<" => ("<=", false),
        other => (other, false),
    };
    let term = if ["*", "x", "X"].contains(&bound) { "*".to_owned() } else { format!("{operator}{bound}") };
    let named = (!version.pre.is_empty()).then(|| format!(", >={version}")).filter(|_| term != "*");
    VersionReq::parse(&(term + &named.unwrap_or_default())).is_ok_and(|term| term.matches(version) != is_negated)
}

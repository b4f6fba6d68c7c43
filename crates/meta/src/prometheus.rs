//! Prometheus' series selectors, as custom resources hold them.

use promql_parser::parser::{self, Expr};

/// A server accepts any text for one, and the collectors then fail on it.
pub(crate) fn check_selector(text: &str) -> Result<(), String> {
    let problem = match parser::parse(text) {
        Ok(Expr::VectorSelector(selector)) if selector.offset.is_none() && selector.at.is_none() => {
            if selector.matchers.or_matchers.is_empty() {
                return Ok(());
            }
            "Prometheus has no `or` between matchers".to_owned()
        }
        Ok(_) => "it is an expression".to_owned(),
        // As a query this would select everything, but as a filter it is fine.
        Err(problem) if problem.contains("at least one non-empty matcher") => return Ok(()),
        Err(problem) => problem,
    };
    Err(format!("{text:?} is not a series selector such as {{job=\"api\"}}: {problem}"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn selectors_are_accepted(
        #[values("up", r#"{__name__=~"puma_.+"}"#, r#"up{job!="a",b="}"}"#, r#"{__name__!~"go_.*"}"#)] text: &str,
    ) {
        assert_eq!(check_selector(text), Ok(()));
    }

    #[rstest]
    fn other_text_is_no_selector(
        #[values("{{{", "", "rate(up[5m])", "up offset 5m", "{job=api}", r#"{a=~"("}"#, r#"{a="1" or b="2"}"#)]
        text: &str,
    ) {
        assert!(check_selector(text).is_err());
    }
}

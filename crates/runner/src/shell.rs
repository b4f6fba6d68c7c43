//! Puts a value into a bash script, so that it stays text wherever it stands.

use std::{collections::VecDeque, sync::LazyLock};

use regex::Regex;

/// The start of a here-document, and its delimiter as it is written. A digit after `<<` is a shift.
static HERE_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^<<-? *('[^']+'|"[^"]+"|\\?[A-Za-z_][A-Za-z0-9_.-]*)"#).expect("a valid pattern"));

/// What surrounds a place in a script.
enum Surrounding<'a> {
    Nothing,
    SingleQuotes,
    /// Double quotes, or a here-document in which variables are expanded.
    Expanding,
    /// A here-document in which nothing is, with its delimiter.
    Literal(&'a str),
}

/// What stands for a value after this much of a script: the value itself if no shell could misread it, or its variable.
pub fn reference(before: &str, variable: &str, value: &str) -> Result<String, String> {
    if !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c)) {
        return Ok(value.to_owned());
    }
    match surrounding(before) {
        Surrounding::Nothing => Ok(format!("\"${{{variable}}}\"")),
        Surrounding::SingleQuotes => Ok(format!("'\"${{{variable}}}\"'")),
        Surrounding::Expanding => Ok(format!("${{{variable}}}")),
        Surrounding::Literal(delimiter) if value.lines().any(|line| line.trim() == delimiter) => {
            Err(format!("a value has the line {delimiter}, which would end its here-document; choose another word"))
        }
        Surrounding::Literal(_) => Ok(value.to_owned()),
    }
}

fn surrounding(before: &str) -> Surrounding<'_> {
    // Each `$(` starts afresh, and the quotes around it go on after it.
    let (mut quote, mut outer, mut delimiters) = (None, Vec::new(), VecDeque::<&str>::new());
    let (mut rest, mut previous) = (before, ' ');
    while let Some(c) = rest.chars().next() {
        let mut next = &rest[c.len_utf8()..];
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None | Some('"'), '\\') => next = next.strip_prefix(|_| true).unwrap_or_default(),
            (None | Some('"'), '(') if quote.is_none() || previous == '$' => outer.push(quote.take()),
            (None, ')') => quote = outer.pop().flatten(),
            (None, '\'' | '"') => quote = Some(c),
            (None, '#') if previous.is_whitespace() => next = next.trim_start_matches(|c| c != '\n'),
            (None, '<') if previous != '<' => {
                if let Some(word) = HERE_DOCUMENT.captures(rest).and_then(|found| found.get(1)) {
                    delimiters.push_back(word.as_str());
                    next = &rest[word.end()..];
                }
            }
            (None, '\n') => {
                while let Some(written) = delimiters.pop_front() {
                    let delimiter = written.trim_matches(['\'', '"', '\\']);
                    loop {
                        match next.split_once('\n') {
                            None if delimiter == written => return Surrounding::Expanding,
                            None => return Surrounding::Literal(delimiter),
                            Some((line, after)) => {
                                next = after;
                                if line.trim_start_matches('\t') == delimiter {
                                    break;
                                }
                            }
                        }
                    }
                }
            }
            _ => {}
        }
        (rest, previous) = (next, c);
    }
    match quote {
        None => Surrounding::Nothing,
        Some('\'') => Surrounding::SingleQuotes,
        Some(_) => Surrounding::Expanding,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::reference;

    #[rstest]
    #[case("printf %s ", "")]
    #[case("printf %s \"", "\"")]
    #[case("printf %s '", "'")]
    #[case("printf %s \"$(printf %s ", ")\"")]
    #[case("printf %s \"$(true)", "\"")]
    #[case("# it's a comment\nprintf %s ", "")]
    #[case("true $((1<<2)) <<<word\nprintf %s ", "")]
    #[case("tr -d '\\n' <<END\n", "\nEND")]
    #[case("tr -d '\\n' <<'END'\n", "\nEND")]
    #[case("tail -c +2 <<END | tr -d '\\n'\n'", "\nEND")]
    #[case("true <<END\ndon't\nEND\nprintf %s ", "")]
    #[case("true <<-ONE <<\\TWO\n\tONE\n'\nTWO\nprintf %s ", "")]
    fn a_value_stays_text_wherever_it_stands(#[case] before: &str, #[case] after: &str) {
        let value = "a  'b' \"$(false)\"; *";
        let script = [before, &reference(before, "V", value).unwrap(), after].concat();
        let output = std::process::Command::new("bash").args(["-ec", &script]).env("V", value).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), value, "{script}");
    }

    #[test]
    fn a_value_cannot_end_its_here_document() {
        assert!(reference("cat <<'END'\n", "V", "a\nEND\nfalse").unwrap_err().contains("the line END"));
    }
}

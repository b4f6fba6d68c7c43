//! Reads Prometheus' text format.

use std::{collections::BTreeMap, fmt};

use kubesync_objects::Cluster;

use crate::{host::Host, system::Export, wait::Attempt};

/// A name, and the labels that are not empty: Prometheus makes no difference between empty and absent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    /// The name, with any suffix.
    pub name: String,
    /// The labels.
    pub labels: BTreeMap<String, String>,
}

impl Series {
    /// The value of a label.
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    /// Whether it has that value for the label, where both are known.
    pub fn agrees(&self, label: &str, value: Option<&str>) -> bool {
        self.label(label).zip(value).is_none_or(|(found, wanted)| found == wanted)
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: Vec<_> = self.labels.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
        write!(f, "{}{{{}}}", self.name, labels.join(","))
    }
}

/// The value of each series at one time.
pub type Samples = BTreeMap<Series, f64>;

/// The text cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {0} of the metrics is not in Prometheus' text format")]
pub struct Malformed(usize);

pub(crate) async fn scrape(host: &dyn Host, cluster: &Cluster) -> Attempt<Export> {
    let text = host.scrape(cluster).await.map_err(|error| format!("cannot read the metrics: {error:#}"))?;
    let gauges = text.lines().filter_map(|line| line.trim().strip_prefix("# TYPE ")?.strip_suffix(" gauge"));
    let gauges = gauges.map(str::to_owned).collect();
    Ok(Export { samples: parse(&text).map_err(|error| error.to_string())?, gauges, commit: None })
}

/// Reads every series of a scrape.
pub fn parse(text: &str) -> Result<Samples, Malformed> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines.map(|(line, number)| sample(line).ok_or(Malformed(number))).collect()
}

fn sample(line: &str) -> Option<(Series, f64)> {
    let (name, rest) = line.split_at(line.find(|c: char| c == '{' || c.is_whitespace())?);
    let (mut labels, mut rest) = (BTreeMap::new(), rest.trim_start());
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside.trim_start();
        while !rest.starts_with('}') {
            let (label, quoted) = rest.split_once('=')?;
            let (value, after) = unquote(quoted.trim_start())?;
            labels.extend((!value.is_empty()).then(|| (label.trim().to_owned(), value)));
            rest = after.trim_start().trim_start_matches(',').trim_start();
        }
        rest = &rest[1..];
    }
    // A timestamp or an exemplar may follow.
    let value = rest.split_whitespace().next()?.parse().ok()?;
    Some((Series { name: name.to_owned(), labels }, value))
}

/// The string that the text starts with, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut chars, mut value) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => value.push(chars.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("a:b 1", "a:b{}", 1.0)]
    #[case("a{} 1.5e3 1700000000000", "a{}", 1500.0)]
    #[case(r#"a { x = "1,z=2}" , le="+Inf", empty="", } +Inf"#, r#"a{le="+Inf",x="1,z=2}"}"#, f64::INFINITY)]
    #[case(r#"a{x="\"é\"\\\n"} 2 # {trace="t"} 9"#, r#"a{x="\"é\"\\\n"}"#, 2.0)]
    fn a_sample_is_read_whatever_its_labels_hold(#[case] line: &str, #[case] series: &str, #[case] value: f64) {
        let samples = parse(&format!("# HELP a b\r\n\r\n{line}\r\n# EOF\n")).unwrap();
        let read: Vec<_> = samples.into_iter().map(|(series, value)| (series.to_string(), value)).collect();
        assert_eq!(read, [(series.to_owned(), value)]);
    }

    #[rstest]
    fn other_text_is_refused(#[values("a", "a b", "a{x=1} 1", r#"a{x="1} 1"#, "a{ 1", "<html>")] line: &str) {
        assert_eq!(parse(&format!("ok 1\n{line}")), Err(Malformed(2)));
    }
}

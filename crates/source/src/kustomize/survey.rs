//! Follows a kustomization's references before Kustomize does, since with Config Sync's flags it would read any file
//! of this machine.

use std::{
    collections::HashSet,
    path::{Component, Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::{Error, file_in};
use crate::Snapshot;

/// Shorter values are hidden only where Kustomize is known to quote them, or no message could be read.
const SHORTEST_HIDDEN: usize = 4;
const HIDDEN: &str = "(hidden)";
/// The words between which Kustomize quotes a value that may be a Secret's. Some quotes end with the line.
const QUOTES: [(&str, Option<&str>); 6] = [
    ("unknown anchor ", Some(" referenced")),
    ("cannot decode ", Some(" as a ")),
    ("cannot unmarshal !!str ", Some(" into ")),
    ("invalid map key: ", Some(" for the following")),
    ("]: line ", Some(" has invalid utf8")),
    ("invalid utf8 bytes : ", None),
];
/// After these words it quotes a whole object or patch.
const BEFORE_A_DOCUMENT: [&str; 3] = ["for the following resource:", "with config:", "[patch:"];
const SIGNS_OF_A_SECRET: [&str; 4] = ["Secret", "stringData", "data:", "/data/"];

/// What a field's text is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    /// A manifest, or a folder with a kustomization.
    Resource,
    /// The settings of generators or transformers, which have paths of their own: in a file, a folder, or inline.
    Plugin,
    /// Any other file, perhaps after `KEY=`.
    File,
}

/// In lower case, since Kustomize ignores the case of fields.
fn role(field: &str) -> Option<Role> {
    match field {
        "resources" | "bases" | "components" => Some(Role::Resource),
        "generators" | "transformers" | "validators" => Some(Role::Plugin),
        "path"
        | "paths"
        | "files"
        | "env"
        | "envs"
        | "crds"
        | "configurations"
        | "patchesstrategicmerge"
        | "valuesfile"
        | "additionalvaluesfiles"
        | "values"
        | "confighome"
        | "targetfilepath" => Some(Role::File),
        _ => None,
    }
}

/// Fields whose content is the user's data, or paths within objects.
const OPAQUE: [&str; 12] = [
    "valuesinline",
    "valueslocal",
    "labels",
    "commonlabels",
    "annotations",
    "commonannotations",
    "fieldspecs",
    "fields",
    "metadata",
    "options",
    "spec",
    "data",
];

/// The starts of the fields with which a kustomization can set any field of its resources.
const REWRITING: [&str; 4] = ["patches", "replacements", "transformers", "vars"];

/// What a build will use.
pub(super) struct Survey<'a> {
    source: &'a Snapshot,
    seen: HashSet<(PathBuf, PathBuf, Role)>,
    /// The literals of each `secretGenerator`.
    literals: Vec<Vec<String>>,
    /// The values in their files of variables.
    variables: Vec<String>,
    pub has_charts: bool,
    pub pulls_charts: bool,
    pub has_remote_bases: bool,
    /// A file whose settings could have Helm run the repository's own code.
    pub may_run_code: Option<PathBuf>,
}

/// Where a text stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    file: &'a Path,
    /// What its paths start from.
    base: &'a Path,
    /// What the resources that it lists are.
    resources: Role,
    is_secret: bool,
}

impl<'a> Survey<'a> {
    /// Fails if the kustomization in `file`, or any that it builds on, uses a file outside the source.
    pub fn of(source: &'a Snapshot, file: &Path) -> Result<Self, Error> {
        let (seen, literals, variables, may_run_code, [has_charts, pulls_charts, has_remote_bases]) =
            Default::default();
        let mut survey =
            Self { source, seen, literals, variables, has_charts, pulls_charts, has_remote_bases, may_run_code };
        let base = file.parent().unwrap_or(file);
        survey.read(Place { file, base, resources: Role::Resource, is_secret: false })?;
        Ok(survey)
    }

    /// Kustomize repeats a `secretGenerator`'s values in its errors.
    pub fn hide_secrets(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for list in &self.literals {
            text = text.replace(&format!("[{}]", list.join(" ")), HIDDEN);
        }
        let mut values = self.variables.clone();
        for literal in self.literals.iter().flatten() {
            text = text.replace(&format!("source {literal},"), &format!("source {HIDDEN},"));
            text = text.replace(&format!("source {literal:?}"), &format!("source {HIDDEN}"));
            values.push(value_of(literal));
        }
        values.retain(|value| value.len() >= SHORTEST_HIDDEN);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let spellings = values.into_iter().flat_map(|value| [BASE64_STANDARD.encode(&value), value]);
        hide_quotes(&spellings.fold(text, |text, value| text.replace(&value, HIDDEN)))
    }

    fn read(&mut self, place: Place<'_>) -> Result<(), Error> {
        let name = place.file.file_name().unwrap_or_default().to_string_lossy();
        let Some(real) = self.locate(place, place.file, &name)? else { return Ok(()) };
        if !self.seen.insert((real.clone(), place.base.to_owned(), place.resources)) {
            return Ok(());
        }
        self.parse(place, &String::from_utf8_lossy(&std::fs::read(real).unwrap_or_default()))
    }

    fn parse(&mut self, place: Place<'_>, text: &str) -> Result<(), Error> {
        // Kustomize takes the last of two fields of one name.
        let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
        let documents = serde_saphyr::from_str_multiple_with_options::<Value, Vec<_>>(text, options);
        // The parser's own words would quote the text.
        let documents = documents.map_err(|error| Error::Unreadable {
            file: self.relative(place.file),
            place: error.location().map(|at| format!(" (line {})", at.line())).unwrap_or_default(),
        })?;
        documents.iter().try_for_each(|document| self.walk(place, document))
    }

    fn walk(&mut self, mut place: Place<'_>, value: &Value) -> Result<(), Error> {
        let fields = match value {
            Value::Array(items) => return items.iter().try_for_each(|item| self.walk(place, item)),
            Value::Object(fields) => fields,
            _ => return Ok(()),
        };
        place.is_secret |= value["kind"] == "SecretGenerator";
        if value["kind"] == "HelmChartInflationGenerator" {
            self.charts(place, value, value)?;
        }
        for (field, inner) in fields {
            let field = field.to_lowercase();
            // Settings that are patched on their way to a generator are not those that are read here.
            if place.resources == Role::Plugin && REWRITING.iter().any(|start| field.starts_with(start)) {
                self.may_run_code = Some(self.relative(place.file));
            }
            match (field.as_str(), role(&field)) {
                ("literals", _) if place.is_secret => self.literals.push(texts(inner)),
                ("helmcharts" | "helmchartinflationgenerator", _) => {
                    for chart in inner.as_array().into_iter().flatten() {
                        self.charts(place, chart, get(value, "helmglobals").unwrap_or(chart))?;
                    }
                }
                (_, Some(role)) => texts(inner).iter().try_for_each(|text| self.follow(place, &field, role, text))?,
                _ => {}
            }
            if !OPAQUE.contains(&field.as_str()) {
                self.walk(Place { is_secret: place.is_secret || field == "secretgenerator", ..place }, inner)?;
            }
        }
        Ok(())
    }

    fn follow(&mut self, place: Place<'_>, field: &str, role: Role, text: &str) -> Result<(), Error> {
        let path = if field == "files" { text.split_once('=').map_or(text, |(_, path)| path) } else { text };
        let Some(real) = self.locate(place, &place.base.join(path), path)? else {
            self.has_remote_bases |= role == Role::Resource && is_remote(path);
            return if role == Role::Plugin && text.contains(':') { self.parse(place, text) } else { Ok(()) };
        };
        match (if role == Role::Resource { place.resources } else { role }, real.is_dir()) {
            (Role::File, _) if place.is_secret && field.starts_with("env") => {
                let bytes = std::fs::read(real).unwrap_or_default();
                self.variables.extend(String::from_utf8_lossy(&bytes).lines().map(value_of));
                Ok(())
            }
            (Role::File, _) | (Role::Resource, false) => Ok(()),
            (Role::Plugin, false) => self.read(Place { file: &real, ..place }),
            (resources, true) => {
                let Some(file) = file_in(&real) else { return Ok(()) };
                if resources == Role::Plugin {
                    // The paths in the settings that a folder yields start from the kustomization that uses them.
                    for file in (Snapshot { folder: real.clone(), revision: String::new() }).files()? {
                        if file.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json") {
                            self.read(Place { file: &real.join(file), ..place })?;
                        }
                    }
                }
                self.read(Place { file: &file, base: &real, resources, is_secret: false })
            }
        }
    }

    /// Helm follows every link in a chart's folder.
    fn charts(&mut self, place: Place<'_>, chart: &Value, globals: &Value) -> Result<(), Error> {
        self.has_charts = true;
        let text = |value, field| get(value, field).and_then(Value::as_str);
        self.pulls_charts |= text(chart, "repo").or(text(chart, "chartrepourl")).is_some();
        let home = text(globals, "charthome").unwrap_or("charts");
        let name = text(chart, "name").or(text(chart, "chartname")).unwrap_or_default();
        // Helm would take such a name for an option, and has its plugins in its home.
        let is_option = [name, text(chart, "releasename").unwrap_or_default()].iter().any(|it| it.starts_with('-'));
        if is_option || [chart, globals].iter().any(|it| get(it, "confighome").or(get(it, "helmhome")).is_some()) {
            self.may_run_code = Some(self.relative(place.file));
        }
        // Kustomize would make a missing folder, wherever it is, to pull the chart into.
        let home_path = place.base.join(home);
        let existing = home_path.ancestors().find(|path| path.exists()).unwrap_or(&home_path);
        self.locate(place, existing, home)?;
        let versioned = format!("{name}-{}", text(chart, "version").unwrap_or_default());
        for folder in [name, &versioned].map(|name| home_path.join(name)) {
            let walk = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
            for entry in walk.filter_map(Result::ok) {
                self.locate(place, entry.path(), &self.relative(entry.path()).to_string_lossy())?;
            }
        }
        Ok(())
    }

    /// Where the path really is, if it exists.
    fn locate(&self, place: Place<'_>, path: &Path, written: &str) -> Result<Option<PathBuf>, Error> {
        // Kustomize resolves `..` before links, and the system after them.
        let reals = [clean(path), path.to_owned()].map(|path| path.canonicalize().ok());
        // The build may run in a copy, from which a path that climbs out finds other files than from here.
        let depth =
            |depth: usize, part| if part == Component::ParentDir { depth.checked_sub(1) } else { Some(depth + 1) };
        let climbs_out = self.source.folder.parent().is_some()
            && path
                .strip_prefix(&self.source.folder)
                .is_ok_and(|inner| inner.components().try_fold(0, depth).is_none());
        if climbs_out || reals.iter().flatten().any(|real| !real.starts_with(&self.source.folder)) {
            return Err(Error::LeadsOut { file: self.relative(place.file), path: written.to_owned() });
        }
        Ok(reals.into_iter().flatten().next())
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.source.folder).unwrap_or(path).to_owned()
    }
}

/// Hides what Kustomize quotes of input that it could not read, whose values cannot be known beforehand.
fn hide_quotes(text: &str) -> String {
    let start = BEFORE_A_DOCUMENT.iter().filter_map(|words| Some(text.find(words)? + words.len())).min();
    let text = match start.map(|start| text.split_at(start)) {
        Some((kept, quote)) if SIGNS_OF_A_SECRET.iter().any(|sign| quote.contains(sign)) => format!("{kept} {HIDDEN}"),
        _ => text.to_owned(),
    };
    let hide = |line: &str| {
        QUOTES.iter().fold(line.to_owned(), |line, (before, after)| match line.split_once(before) {
            Some((head, rest)) => {
                let tail = after.and_then(|after| rest.rfind(after)).map_or("", |end| &rest[end..]);
                format!("{head}{before}{HIDDEN}{tail}")
            }
            None => line,
        })
    };
    text.lines().map(hide).collect::<Vec<_>>().join("\n")
}

fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            cleaned.pop();
        } else {
            cleaned.push(part);
        }
    }
    cleaned
}

fn get<'a>(value: &'a Value, field: &str) -> Option<&'a Value> {
    value.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(field)).map(|(_, inner)| inner)
}

/// A text, or those of a list.
fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// What follows `KEY=`. Text with no key may be all value.
fn value_of(pair: &str) -> String {
    pair.split_once('=').map_or(pair, |(_, value)| value).trim().trim_matches(['"', '\'']).to_owned()
}

fn is_remote(path: &str) -> bool {
    path.contains("://") || path.starts_with("git@") || path.starts_with("github.com")
}

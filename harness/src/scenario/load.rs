//! Finds scenario files, and reads them.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
};

use kubesync_objects::yaml;

use super::{Scenario, lint};

/// The built-in suite: each file's path and text.
const SUITE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/suite.rs"));

/// All that is wrong with the files, one problem to a line, each with its file and line.
#[derive(Debug, Default, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Errors(Vec<String>);

/// Reads the scenarios in these files and folders, or with no path the built-in suite.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Scenario>, Errors> {
    let mut loader = Loader::default();
    if paths.is_empty() {
        for (file, text) in SUITE {
            loader.parse(Path::new(file), text);
        }
    }
    for file in loader.find(paths) {
        match std::fs::read_to_string(&file) {
            Ok(text) => loader.parse(&file, &text),
            Err(error) => loader.complain(&file, None, format_args!("cannot read the file: {error}")),
        }
    }
    if loader.errors.0.is_empty() { Ok(loader.scenarios) } else { Err(loader.errors) }
}

#[derive(Default)]
struct Loader {
    scenarios: Vec<Scenario>,
    /// Where each name was first used.
    names: HashMap<String, String>,
    errors: Errors,
}

impl Loader {
    /// The named files, and the YAML files beneath the named folders; each once.
    fn find(&mut self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for path in paths {
            let is_hidden =
                |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name();
            for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() => {}
                    Ok(entry) => {
                        let is_yaml = entry.path().extension().is_some_and(|it| it == "yaml" || it == "yml");
                        files.extend((is_yaml || entry.depth() == 0).then(|| entry.into_path()));
                    }
                    Err(error) => {
                        let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                        self.complain(error.path().unwrap_or(path), None, format_args!("cannot read it: {cause}"));
                    }
                }
            }
        }
        let mut seen = std::collections::HashSet::new();
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
        files
    }

    fn parse(&mut self, file: &Path, text: &str) {
        let read = yaml::read::<Scenario>(text).and_then(|scenarios| Ok((scenarios, yaml::documents(text)?)));
        let (scenarios, documents) = match read {
            Ok(read) => read,
            Err(error) => return self.complain(file, error.line, error.problem),
        };
        if scenarios.is_empty() {
            self.complain(file, None, "the file holds no scenario");
        }
        for (mut scenario, mut raw) in scenarios.into_iter().zip(documents) {
            file.clone_into(&mut scenario.file);
            for (line, mistake) in lint::mistakes(&scenario, &mut raw.content, raw.line) {
                self.complain(file, Some(line), mistake);
            }
            if let Some(first) = self.names.insert(scenario.name.clone(), format!("{}:{}", file.display(), raw.line)) {
                self.complain(
                    file,
                    Some(raw.line),
                    format_args!("the name `{}` is also used at {first}", scenario.name),
                );
            }
            self.scenarios.push(scenario);
        }
    }

    fn complain(&mut self, file: &Path, line: Option<u64>, problem: impl fmt::Display) {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        self.errors.0.push(format!("{}{line}: {problem}", file.display()));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rstest::rstest;

    use super::*;

    fn parse(text: &str) -> Loader {
        let mut loader = Loader::default();
        loader.parse(Path::new("s.yaml"), text);
        loader
    }

    #[test]
    fn the_built_in_suite_is_clean_and_described() {
        let suite = load(&[]).unwrap();
        assert!(suite.len() >= 45);
        for scenario in suite {
            assert_eq!(scenario.file.file_stem().unwrap(), &*scenario.name);
            assert!(!scenario.description.is_empty() && !scenario.tags.is_empty(), "{}", scenario.name);
        }
    }

    #[rstest]
    #[case("- comit: {}", 4, "did you mean `commit`?")]
    #[case("- commit:\n    repo: a\n    wirte: {}", 6, "did you mean `write`?")]
    #[case("- commit:\n  write: {}", 4, "indent it further")]
    #[case("- metric: config_sync_declared_resources", 4, "expected a map")]
    #[case("- commit: {remove: a.yaml}", 4, "expected a list")]
    #[case("- metric: {name: , equals: 1}", 4, "null is not allowed here")]
    #[case("- synced", 4, "such as `synced: {}`")]
    #[case("- commit: {write: {../a.yaml: x}}", 4, "not a path inside a repository")]
    #[case("- commit: {write: {a.yaml: 5}}", 4, "must be text, an object")]
    #[case("- commit: {write: {a.yaml: '${repo.rooot.url}'}}", 4, "did you mean `root`?")]
    #[case("- commit: {write: {a.yaml: '${repo.root.comit}'}}", 4, "did you mean `commit`?")]
    #[case("- synced: {}\n  timeout: 30", 5, "not a duration")]
    #[case("- sync_error: {stage: sorce}", 4, "did you mean `source`?")]
    #[case("- synced: {sync: a/b/c}", 4, "NAMESPACE/NAME")]
    #[case("- expect: {kind: ConfigMap}", 4, "apiVersion")]
    #[case("- gone: {apiVersion: v1, kind: ConfigMap, metadata: {nmae: a}}", 4, "did you mean `name`?")]
    #[case("- apply: {apiVersion: v1, kind: ConfigMap}", 4, "metadata.name")]
    #[case("- metric: {name: config_sync_declared_resources}", 4, "needs `equals`")]
    #[case("- metric: {name: config_sync_declared_resource, equals: 0}", 4, "`config_sync_declared_resources`?")]
    #[case("- hold: {id: gate, verb: write, resource: a}\n- reached: gaet", 5, "did you mean `gate`?")]
    #[case("- fault: {verb: write, resource: a}", 4, "exactly one of")]
    #[case("- terraform: {action: plan}", 4, "needs `module` or `config`")]
    #[case("- restart: {}\nversion: 2", 5, "reads version 1")]
    #[case("- restart: {}\n---\nname: a\nsteps: [restart: {}]", 6, "also used at s.yaml:1")]
    fn a_mistake_is_reported_with_its_line_and_advice(#[case] steps: &str, #[case] line: u64, #[case] words: &str) {
        let errors = parse(&format!("name: a\nsteps:\n- synced: {{}}\n{steps}\n")).errors.to_string();
        assert!(errors.starts_with(&format!("s.yaml:{line}: ")) && errors.contains(words), "{errors}");
    }

    #[test]
    fn a_timeout_may_stand_beside_an_action_or_inside_it() {
        let loader = parse(
            "\u{feff}---\r\nname: a\r\nsteps:\r\n- timeout: 5s\r\n  synced:\r\n- synced: {timeout: 5s}\r\n---\r\n",
        );
        assert_eq!(loader.errors.to_string(), "");
        let timeouts: Vec<_> = loader.scenarios[0].steps.iter().map(|step| step.value.timeout).collect();
        assert_eq!(timeouts, [Some(Duration::from_secs(5)); 2]);
    }
}

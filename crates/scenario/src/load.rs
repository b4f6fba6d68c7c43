//! Finds scenario files and their suites, and reads them.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use kubesync_objects::yaml;

use crate::{
    node::{Content, Node},
    placeholder::Vars,
    problems::Errors,
    reader::{cause, folder_of, is_hidden},
    scenario::Scenario,
    step::Action,
    suite::{SUITE_FILE, Suite},
};

/// Collects scenarios, and all that is wrong with them.
pub struct Loader<A> {
    vars: Vars,
    scenarios: Vec<Scenario<A>>,
    /// Where each name was first used.
    names: HashMap<String, String>,
    /// By the real path of their files. One that cannot be read is none.
    suites: HashMap<Option<PathBuf>, Option<Rc<Suite<A>>>>,
    seen: HashSet<PathBuf>,
    errors: Errors,
}

impl<A: Action> Loader<A> {
    /// One that gives these variables to every step.
    pub fn new(vars: Vars) -> Self {
        let (scenarios, names, seen, errors) = Default::default();
        Self { vars, scenarios, names, suites: [(None, Some(Rc::default()))].into(), seen, errors }
    }

    /// Reads a file, or the scenario files beneath a folder. A file is read once, however often it is named.
    pub fn path(&mut self, path: &Path) {
        let is_data = |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name() == "testdata";
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_hidden(entry) && !is_data(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) if entry.depth() == 0 => self.file(entry.path(), true),
                Ok(entry) if entry.path().extension().is_some_and(|it| it == "yaml" || it == "yml") => {
                    self.file(entry.path(), false);
                }
                Ok(_) => {}
                Err(error) => self.errors.add(
                    error.path().unwrap_or(path),
                    None,
                    format_args!("cannot read it: {}", cause(&error)),
                ),
            }
        }
    }

    /// Reads scenarios that are in no folder, and so in no suite.
    pub fn text(&mut self, name: &Path, text: &str) {
        if let Some(documents) = self.errors.note(name, Node::documents(text)) {
            self.documents(name, text, &documents, None);
        }
    }

    /// The scenarios, if nothing is wrong with any.
    pub fn finish(self) -> Result<Vec<Scenario<A>>, Errors> {
        if self.errors.is_empty() { Ok(self.scenarios) } else { Err(self.errors) }
    }

    fn file(&mut self, file: &Path, is_named: bool) {
        if !self.seen.insert(file.canonicalize().unwrap_or_else(|_| file.to_owned())) {
            return;
        }
        let Some(text) = self.read(file) else { return };
        // Manifests are read more leniently than scenarios, and may be large.
        let is_object = |document: &yaml::Document<serde_json::Value>| {
            document.content["apiVersion"].is_string() && document.content["kind"].is_string()
        };
        if !is_named && yaml::documents(&text).is_ok_and(|all| !all.is_empty() && all.iter().all(is_object)) {
            return;
        }
        let Some(documents) = self.errors.note(file, Node::documents(&text)) else { return };
        let is_step = |item: &Node| item.entries().next().is_some() && item.get("steps").is_none();
        let is_steps = |document: &Node| matches!(&document.content, Content::List(items) if items.iter().all(is_step));
        let is_part = is_suite(file, &documents) || (!documents.is_empty() && documents.iter().all(is_steps));
        match (is_part, is_named) {
            (true, true) => {
                self.errors.add(file, None, "the file holds no scenario; name its folder, or a scenario that uses it");
            }
            (true, false) => {}
            (false, _) => {
                let suite = self.suite_of(file);
                self.documents(file, &text, &documents, suite.as_ref());
            }
        }
    }

    fn documents(&mut self, file: &Path, text: &str, documents: &[Node], suite: Option<&PathBuf>) {
        self.errors.note(file, yaml::refuse_unknown_tags(text).map_err(Into::into));
        if documents.is_empty() {
            self.errors.add(file, None, "the file holds no scenario");
        }
        let Some(Some(suite)) = self.suites.get(&suite.cloned()) else { return };
        for document in documents {
            for scenario in Scenario::read(file, document, suite, &self.vars, &mut self.errors) {
                if let Some(first) =
                    self.names.insert(scenario.name.clone(), format!("{}:{}", file.display(), document.line))
                {
                    self.errors.add(
                        file,
                        Some(document.line),
                        format_args!("the name `{}` is also used at {first}", scenario.name),
                    );
                }
                self.scenarios.push(scenario);
            }
        }
    }

    /// Reads the nearest suite file in or above the scenario's folder, and gives its key.
    fn suite_of(&mut self, scenario: &Path) -> Option<PathBuf> {
        let real = folder_of(&std::path::absolute(scenario).ok()?).canonicalize().ok()?;
        let mut shown = folder_of(scenario).to_owned();
        for key in real.ancestors().map(|folder| folder.join(SUITE_FILE)) {
            // Messages name it as the user named the scenario.
            let file = Some(shown.join(SUITE_FILE)).filter(|file| file.canonicalize().ok() == key.canonicalize().ok());
            let file = file.unwrap_or_else(|| key.clone());
            if !(shown.file_name().is_some() && shown.pop()) {
                shown.push("..");
            }
            if self.suites.contains_key(&Some(key.clone())) {
                return Some(key);
            }
            if !key.is_file() {
                continue;
            }
            let text = self.read(&file);
            let parse =
                |text: &str| yaml::refuse_unknown_tags(text).map_err(Into::into).and_then(|()| Node::documents(text));
            let suite = match text.and_then(|text| self.errors.note(&file, parse(&text))).as_deref() {
                Some(documents) if !is_suite(&file, documents) => continue,
                Some([]) => Some(Suite::default()),
                Some([document]) => Suite::read(&file, document, &self.vars, &mut self.errors),
                Some([_, second, ..]) => self.errors.note(&file, Err(second.error("a suite file has one document"))),
                None => None,
            };
            self.suites.insert(Some(key.clone()), suite.map(Rc::new));
            return Some(key);
        }
        None
    }

    fn read(&mut self, file: &Path) -> Option<String> {
        std::fs::read_to_string(file)
            .map_err(|error| self.errors.add(file, None, format_args!("cannot read the file: {error}")))
            .ok()
    }
}

/// A scenario may have the suite file's name too.
fn is_suite(file: &Path, documents: &[Node]) -> bool {
    file.file_name().is_some_and(|name| name == SUITE_FILE) && documents.iter().all(|it| it.get("steps").is_none())
}

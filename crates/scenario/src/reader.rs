//! Reads a list of steps: follows `use` and `file`, fills in the variables that are known, and lints each step.

use std::path::{Path, PathBuf};

use kubesync_api::source::{is_kustomization, is_manifest};
use kubesync_objects::{did_you_mean, yaml};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    expression::{Expression, NAMESPACES},
    lint::{Lint, require},
    node::{Content, Error, Node},
    placeholder::{self, Placeholder, Vars, check_var_name},
    problems::Errors,
    step::{Action, Modifiers, Step, Written},
    values::{Capability, Place},
};

/// How many steps one list may have once every `use` is followed. Files that use each other multiply.
pub const MAX_STEPS: usize = 10_000;

/// Plays the steps of another file, which is a bare list of them.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Use {
    /// The file.
    #[serde(rename = "use")]
    file: PathBuf,
    /// Variables for its steps.
    #[serde(default)]
    with: Vars,
    /// What reports put before the names of its steps.
    name: Option<String>,
}

pub(crate) struct Reader<'a, A> {
    lint: Lint<'a>,
    errors: &'a mut Errors,
    steps: Vec<Step<A>>,
    /// How many have been read, the faulty ones included.
    count: usize,
    /// The files that are being read, the outermost first.
    open: Vec<PathBuf>,
}

impl<'a, A: Action> Reader<'a, A> {
    pub fn new(lint: Lint<'a>, errors: &'a mut Errors) -> Self {
        Self { lint, errors, steps: Vec::new(), count: 0, open: Vec::new() }
    }

    /// Reads a list that may be missing. A later list sees what this one has set up.
    pub fn read(&mut self, file: &Path, document: &Node, key: &str, vars: &Vars) -> Vec<Step<A>> {
        self.lint.has_judged_end = key == "steps";
        if let Some(list) = document.get(key).filter(|list| !list.is_null()) {
            self.list(file, list, vars);
        }
        std::mem::take(&mut self.steps)
    }

    pub fn finish(self) {
        for (place, problem) in self.lint.finish() {
            self.errors.add(Path::new(&place.file), Some(place.line), problem);
        }
    }

    fn list(&mut self, file: &Path, list: &Node, vars: &Vars) {
        let Content::List(steps) = &list.content else {
            return self.errors.add(file, Some(list.line), "expected a list of steps");
        };
        for step in steps {
            self.count += 1;
            if self.count > MAX_STEPS {
                let problem = format_args!("there are more steps than the limit of {MAX_STEPS}");
                return self.errors.add(file, None, problem);
            }
            let read =
                if step.get("use").is_some() { self.follow(file, step, vars) } else { self.step(file, step, vars) };
            self.errors.note(file, read);
        }
    }

    fn follow(&mut self, file: &Path, step: &Node, vars: &Vars) -> Result<(), Error> {
        let mut step = step.clone();
        step.fill(&mut |placeholder| Ok(known(vars, placeholder)))?;
        let Use { file: used, with, name } = step.parse()?;
        with.keys().try_for_each(|name| check_var_name(name)).map_err(|problem| step.error(problem))?;
        let used = folder_of(file).join(used);
        let unreadable = |error| step.error(format_args!("cannot read {}: {error}", used.display()));
        let (identity, text) =
            (used.canonicalize().map_err(unreadable)?, std::fs::read_to_string(&used).map_err(unreadable)?);
        if self.open.contains(&identity) {
            return Err(step.error(format_args!("{} uses itself", used.display())));
        }
        let documents = yaml::refuse_unknown_tags(&text).map_err(Error::from).and_then(|()| Node::documents(&text));
        let Some(documents) = self.errors.note(&used, documents) else { return Ok(()) };
        if documents.iter().all(|list| matches!(&list.content, Content::List(steps) if steps.is_empty())) {
            return Err(step.error(format_args!("{} holds no step", used.display())));
        }
        let (vars, first) = (vars.clone().into_iter().chain(with).collect(), self.steps.len());
        self.open.push(identity);
        for list in &documents {
            self.list(&used, list, &vars);
        }
        self.open.pop();
        if let Some(name) = name {
            self.steps[first..]
                .iter_mut()
                .for_each(|step| step.modifiers.name = Some(format!("{name}: {}", step.title())));
        }
        Ok(())
    }

    fn step(&mut self, file: &Path, node: &Node, vars: &Vars) -> Result<(), Error> {
        let (mut written, folder) = (Written::of::<A>(node)?, folder_of(file).to_owned());
        let place = Place { file: file.display().to_string(), line: node.line };
        if written.form.takes_file
            && written.settings.get("kind").is_none()
            && let Some(mut path) = written.settings.take("file")
        {
            path.fill(&mut |placeholder| Ok(known(vars, placeholder)))?;
            if let Some((other, _)) = written.settings.entries().next() {
                return Err(node.error(format_args!("`file` stands alone, without `{other}`")));
            }
            let objects = objects_at(&folder.join(path.parse::<PathBuf>()?)).map_err(|problem| path.error(problem))?;
            written.settings = Node::from_json(objects.into(), node.line);
        }
        let lint = &mut self.lint;
        let mut check = |placeholder: &Placeholder| {
            let hint = |name| did_you_mean(name, vars.keys().chain(&lint.saved).map(String::as_str));
            let hint = if let Placeholder::Var(name) = placeholder { hint(name) } else { String::new() };
            lint.placeholder(placeholder, &place).map(|()| None).map_err(|problem| problem + &hint)
        };
        let read = written.read::<A>(&mut |placeholder| match known(vars, placeholder) {
            Some(mut value) => placeholder::fill_json(&mut value, &mut check).map(|()| Some(value)),
            None => check(placeholder),
        });
        let (action, modifiers) = read?;
        self.lint.folder.clone_from(&folder);
        let linted = self.lint_action(&written, &action, &modifiers, vars);
        self.lint.saved.extend(modifiers.save.keys().cloned());
        self.steps.push(Step { action, modifiers, place, folder, vars: vars.clone(), written });
        linted.map_err(|problem| node.error(problem))
    }

    fn lint_action(&mut self, written: &Written, action: &A, modifiers: &Modifiers, vars: &Vars) -> Result<(), String> {
        action.lint(modifiers, &mut self.lint)?;
        let lacks_engine = action.needs().contains(&Capability::Engine) && !self.lint.has_engine();
        require(!lacks_engine, &format!("`{}` needs a sync engine, and there is none here", written.key))?;
        for name in modifiers.save.keys() {
            check_var_name(name)?;
            require(
                !vars.contains_key(name),
                &format!("the variable `{name}` is set already, by `each`, `with` or --var"),
            )?;
        }
        let mut expressions = modifiers.check.iter().chain(modifiers.save.values());
        expressions.try_for_each(|expression| self.lint_expression(expression, written.form.outputs, vars))
    }

    fn lint_expression(&self, expression: &Expression, outputs: &[&str], vars: &Vars) -> Result<(), String> {
        const TYPES: [&str; 10] =
            ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
        let given = || outputs.iter().copied().chain(["vars"]);
        let is_known = |name: &str| given().chain(TYPES).chain(NAMESPACES).any(|known| known == name);
        if let Some(name) = expression.free_names().into_iter().find(|name| !is_known(name)) {
            let (all, hint) = (given().collect::<Vec<_>>().join(", "), did_you_mean(&name, given()));
            return Err(format!("{expression} uses `{name}`, and this step gives only {all}{hint}"));
        }
        let set = || vars.keys().chain(&self.lint.saved).map(String::as_str);
        match expression.variables().find(|name| !set().any(|known| known == *name)) {
            Some(name) => Err(format!("no variable `{name}` is set{}", did_you_mean(name, set()))),
            None => Ok(()),
        }
    }
}

/// The value of a variable that is set before the scenario is played.
pub(crate) fn known(vars: &Vars, placeholder: &Placeholder) -> Option<Value> {
    if let Placeholder::Var(name) = placeholder { vars.get(name).cloned() } else { None }
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// The documents of a file, or of the manifests beneath a folder, in the order of their names.
fn objects_at(path: &Path) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.map_err(|error| format!("cannot read {}: {}", path.display(), cause(&error)))?;
        let file = entry.path();
        if is_kustomization(file) {
            return Err(format!("{} is a kustomization, which `file` does not render", file.display()));
        }
        if entry.file_type().is_file() && (entry.depth() == 0 || is_manifest(file)) {
            let text =
                std::fs::read_to_string(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
            let documents = yaml::documents(&text).map_err(|error| format!("{}: {error}", file.display()))?;
            for document in documents {
                match document.content {
                    list if list["kind"] == "List" => {
                        objects.extend(list["items"].as_array().into_iter().flatten().cloned());
                    }
                    content if content["apiVersion"].is_string() && content["kind"].is_string() => {
                        objects.push(content);
                    }
                    _ => {
                        return Err(format!(
                            "{}: line {}: expected an apiVersion and a kind",
                            file.display(),
                            document.line
                        ));
                    }
                }
            }
        }
    }
    require(!objects.is_empty(), &format!("{} holds no object", path.display())).map(|()| objects)
}

pub(crate) fn is_hidden(entry: &walkdir::DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

pub(crate) fn cause(error: &walkdir::Error) -> String {
    error.io_error().map_or_else(|| error.to_string(), ToString::to_string)
}

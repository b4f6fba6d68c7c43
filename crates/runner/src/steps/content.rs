//! The files that a step gives: `from`, `to`, `write` and `copies`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use kubesync_infra::git::FilePath;
use kubesync_scenario::{Lint, RepoPath, require};
use serde_json::Value;

/// Those keys of a step's.
pub struct Content<'a> {
    pub from: Option<&'a Path>,
    pub to: Option<&'a RepoPath>,
    pub write: &'a BTreeMap<RepoPath, Value>,
    pub copies: Option<std::num::NonZeroU16>,
}

impl Content<'_> {
    pub fn is_empty(&self) -> bool {
        self.from.is_none() && self.write.is_empty()
    }

    pub fn lint(&self, lint: &Lint<'_>) -> Result<(), String> {
        require(self.to.is_none() || self.from.is_some(), "`to` is the place for `from`")?;
        for from in self.from.iter().filter(|from| !from.to_string_lossy().contains("${")) {
            files_at(&lint.path(from), self.to)?;
        }
        for (path, content) in self.write {
            let is_content = matches!(content, Value::String(_) | Value::Object(_))
                || content.as_array().is_some_and(|items| items.iter().all(Value::is_object));
            require(is_content, &format!("{} must be text, an object or a list of objects", path.0))?;
            let is_numbered = self.copies.is_none() || path.0.as_str().contains("${index}");
            require(is_numbered, &format!("with `copies`, the path {} needs `${{index}}`", path.0))?;
        }
        Ok(())
    }

    /// The bytes of each file. `from` starts at `folder`.
    pub fn files(&self, folder: &Path) -> Result<BTreeMap<FilePath, Vec<u8>>, String> {
        let mut files = BTreeMap::new();
        for (path, file) in self.from.map(|from| files_at(&folder.join(from), self.to)).transpose()?.unwrap_or_default()
        {
            files.insert(
                path,
                std::fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?,
            );
        }
        for (path, content) in self.write {
            let text = file_text(content);
            let Some(copies) = self.copies else {
                files.insert(path.0.clone(), text.into());
                continue;
            };
            for index in 1..=copies.get() {
                let numbered = |text: &str| text.replace("${index}", &index.to_string());
                let path = RepoPath::try_from(numbered(path.0.as_str())).map_err(|error| error.to_string())?;
                files.insert(path.0, numbered(&text).into());
            }
        }
        Ok(files)
    }
}

/// Each file in a folder, or the one file, by its path in the repository. Links are followed.
fn files_at(from: &Path, to: Option<&RepoPath>) -> Result<BTreeMap<FilePath, PathBuf>, String> {
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(from).follow_links(true).into_iter().filter_entry(|it| it.file_name() != ".git")
    {
        let entry = entry.map_err(|error| format!("cannot read {}: {error}", from.display()))?;
        if entry.file_type().is_file() {
            let place = Path::new(to.map_or("", |to| to.0.as_str()));
            let path = match entry.path().strip_prefix(from) {
                Ok(within) if entry.depth() > 0 => place.join(within),
                _ if to.is_some() => place.to_owned(),
                _ => entry.file_name().into(),
            };
            let path = path.to_str().ok_or_else(|| format!("the name of {} is not UTF-8", entry.path().display()))?;
            files.insert(path.parse::<FilePath>().map_err(|error| error.to_string())?, entry.into_path());
        }
    }
    require(!files.is_empty(), &format!("{} holds no file", from.display())).map(|()| files)
}

/// JSON is YAML too, and leaves no doubt about any scalar.
fn file_text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(objects) => objects.iter().map(file_text).collect::<Vec<_>>().join("---\n"),
        object => format!("{object:#}\n"),
    }
}

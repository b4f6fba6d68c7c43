//! Reads the objects in a folder of a work tree.

use std::path::{Path, PathBuf};

use kubesync_api::{keys::LOCAL_CONFIG, source::is_manifest, sync::SyncError};
use kubesync_objects::{InvalidObject, Object, yaml};
use serde::de::IgnoredAny;

use crate::problem::Code;

/// YAML at the top of a repository that is meant for its CI system.
const NOT_MANIFESTS: [&str; 3] = [".github", ".gitlab", ".gitlab-ci.yml"];

/// An object as a file declares it.
#[derive(Debug)]
pub struct Manifest {
    /// The file, from the top of the repository.
    pub path: String,
    pub object: Object,
}

/// The folder that a sync names.
pub struct Folder {
    root: PathBuf,
    /// The files beneath it, from the top of the repository.
    files: Vec<String>,
}

impl Folder {
    /// Picks `dir` from all `files` of the work tree at `root`.
    pub fn new(root: PathBuf, dir: &str, mut files: Vec<String>) -> Result<Self, SyncError> {
        let missing = || Code::Fetch.error(format_args!("the commit has no folder {dir:?}"));
        let resolved = root.join(dir).canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(missing)?;
        let dir = resolved.strip_prefix(&root).map_err(|_| missing())?.to_owned();
        let is_for_ci = |file: &Path| NOT_MANIFESTS.iter().any(|name| file.starts_with(name));
        files.retain(|file| Path::new(file).starts_with(&dir) && !is_for_ci(Path::new(file)));
        Ok(Self { root, files })
    }

    /// Reads every YAML and JSON file. This blocks.
    pub fn read(&self) -> Result<Vec<Manifest>, Vec<SyncError>> {
        let (mut manifests, mut errors) = (Vec::new(), Vec::new());
        for path in self.files.iter().filter(|file| is_manifest(file)) {
            let text = self.text(path).and_then(|text| check_json(path, &text).map(|()| text));
            let text = text.map_err(|problem| Code::Unreadable.in_file(path, problem));
            match text.and_then(|text| parse(path, &text)) {
                Ok(found) => manifests.extend(found),
                Err(error) => errors.push(error),
            }
        }
        if errors.is_empty() { Ok(manifests) } else { Err(errors) }
    }

    fn text(&self, path: &str) -> Result<String, String> {
        let unreadable = |error| format!("cannot read the file: {error}");
        let file = self.root.join(path).canonicalize().map_err(unreadable)?;
        if !file.starts_with(&self.root) {
            return Err("the file is a link that leads out of the repository".to_owned());
        }
        std::fs::read_to_string(file).map_err(unreadable)
    }
}

/// Config Sync reads a `.json` file, and any document that starts with `{`, as JSON and never as YAML.
fn check_json(path: &str, text: &str) -> Result<(), String> {
    let (text, is_json_file) = (text.trim_start_matches('\u{feff}'), path.rsplit('.').next() == Some("json"));
    let mut line = 1;
    for document in text.trim_start_matches("---").split("\n---") {
        if (document.trim_start().starts_with('{') || (is_json_file && !text.is_empty()))
            && let Err(error) = serde_json::from_str::<IgnoredAny>(if is_json_file { text } else { document })
        {
            let line = line + error.line() - 1;
            return Err(format!("line {line}: not JSON, as a .json file and a document that starts with `{{` must be"));
        }
        line += document.matches('\n').count() + 1;
    }
    Ok(())
}

/// The objects in one file's text, without those that are only for local tools.
pub fn parse(path: &str, text: &str) -> Result<Vec<Manifest>, SyncError> {
    let objects = yaml::objects(text).map_err(|error| match error.problem {
        yaml::Problem::Object(InvalidObject::Missing("metadata.name")) => Code::MissingName.in_file(path, error),
        _ => Code::Unreadable.in_file(path, error),
    })?;
    let objects = objects.into_iter().map(|document| document.content);
    let synced = objects.filter(|object| object.annotation(LOCAL_CONFIG).is_none_or(|local| local == "false"));
    Ok(synced.map(|object| Manifest { path: path.to_owned(), object }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMESPACE: &str = r#"{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}"#;

    fn tree(files: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().canonicalize().unwrap().join("tree");
        for file in files.iter().map(|file| root.join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, NAMESPACE).unwrap();
        }
        (outer, root)
    }

    #[test]
    fn only_manifests_beneath_the_folder_are_read() {
        let files = ["apps/a.yaml", "apps/deep/b.json", "apps/README.md", "apps2/c.yaml", ".github/ci.yml"];
        let (_outer, root) = tree(&files);
        let read = |dir| {
            let manifests = Folder::new(root.clone(), dir, files.map(str::to_owned).into()).unwrap().read().unwrap();
            manifests.into_iter().map(|manifest| manifest.path).collect::<Vec<_>>()
        };
        assert_eq!(read("apps"), ["apps/a.yaml", "apps/deep/b.json"]);
        assert_eq!(read("."), ["apps/a.yaml", "apps/deep/b.json", "apps2/c.yaml"]);
    }

    #[rstest::rstest]
    #[case("a.yaml", "a: {b: c}\n---\n# flow style after a comment\n{a: b}\n---\n{\"a\": 1}\n", None)]
    #[case("a.json", "", None)]
    #[case("a.json", "\u{feff}{}\r\n", None)]
    #[case("a.yaml", "--- {a: b}", Some(1))]
    #[case("a.yaml", "a: b\r\n---\r\n\r\n{a: b}", Some(4))]
    #[case("a.json", "a: b", Some(1))]
    #[case("a.json", "{}\n---\n{}", Some(2))]
    fn what_looks_like_json_must_be_json(#[case] path: &str, #[case] text: &str, #[case] line: Option<u8>) {
        let place = check_json(path, text).err().and_then(|error| Some(error.split_once(':')?.0.to_owned()));
        assert_eq!(place, line.map(|line| format!("line {line}")));
    }

    #[test]
    fn nothing_outside_the_repository_is_read() {
        let (_outer, root) = tree(&["a.yaml", "../outside.yaml"]);
        std::os::unix::fs::symlink("../outside.yaml", root.join("link.yaml")).unwrap();
        assert!(Folder::new(root.clone(), "..", Vec::new()).is_err_and(|error| Code::Fetch.marks(&error)));
        let errors = Folder::new(root, ".", vec!["link.yaml".to_owned()]).unwrap().read().unwrap_err();
        assert!(errors[0].error_message.contains("out of the repository"), "{errors:?}");
    }
}

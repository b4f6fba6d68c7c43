//! Which files of a folder are read.

use std::path::{Path, PathBuf};

use kubesync_api::{source::is_manifest, sync::SourceFormat};
use walkdir::WalkDir;

use super::{Code, Fault, fault, hierarchy};

/// What is meant for a CI system, at any depth.
const FOR_CI: [&str; 3] = [".github", ".gitlab", ".gitlab-ci.yml"];

/// The YAML and JSON files that a sync reads.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// The sync's folder, from the top of the source.
    dir: PathBuf,
    /// Each file's path from the top of the source, and its content. Links can make a file come twice.
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Files {
    /// Reads the folder `dir` of the source at `root`. This blocks.
    ///
    /// A link stands for its target, under the target's name. Links to folders are not followed.
    pub fn load(root: &Path, dir: &str, format: SourceFormat) -> Result<Self, Vec<Fault>> {
        let message = format!("the source has no folder {dir:?}");
        let missing = || vec![Fault { code: Code::Fetch, message: message.clone(), places: Vec::new() }];
        let root = root.canonicalize().map_err(|_| missing())?;
        let folder = root.join(dir.trim_start_matches('/')).canonicalize().ok().filter(|path| path.is_dir());
        let folder = folder.ok_or_else(missing)?;
        let dir = folder.strip_prefix(&root).map_err(|_| missing())?.to_owned();

        let (mut found, mut faults) = (Self { dir, files: Vec::new() }, Vec::new());
        let unreadable = |path: &Path, message: String| {
            let path = path.strip_prefix(&root).unwrap_or(path);
            Fault::in_file(Code::Unreadable, &path.to_string_lossy(), None, message)
        };
        for entry in WalkDir::new(&folder).sort_by_file_name().into_iter().filter_entry(|it| it.file_name() != ".git") {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => {
                    faults.extend(found.add(&root, &entry, format).err().map(|it| unreadable(entry.path(), it)));
                }
                Err(error) => {
                    let cause = error.io_error().map(ToString::to_string).unwrap_or_default();
                    faults
                        .push(unreadable(error.path().unwrap_or(&folder), format!("cannot list the folder: {cause}")));
                }
            }
        }
        fault::refuse(faults).map(|()| found)
    }

    fn add(&mut self, root: &Path, entry: &walkdir::DirEntry, format: SourceFormat) -> Result<(), String> {
        let file = if entry.path_is_symlink() {
            entry.path().canonicalize().map_err(|error| format!("the file is a link that leads nowhere: {error}"))?
        } else {
            entry.path().to_owned()
        };
        let path = file.strip_prefix(root).map_err(|_| "the file is a link that leads out of the repository")?;
        if self.wants(path, format) {
            let content = std::fs::read(&file).map_err(|error| format!("cannot read the file: {error}"))?;
            self.files.push((path.to_owned(), content));
        }
        Ok(())
    }

    /// Picks from files that are in memory, by their paths from the top of the source.
    pub fn pick(all: impl IntoIterator<Item = (PathBuf, Vec<u8>)>, dir: &str, format: SourceFormat) -> Self {
        let dir = Path::new(dir).iter().filter(|part| *part != "." && *part != "/").collect();
        let folder = Self { dir, files: Vec::new() };
        let files = all.into_iter().filter(|(path, _)| path.starts_with(&folder.dir) && folder.wants(path, format));
        Self { files: files.collect(), ..folder }
    }

    fn wants(&self, path: &Path, format: SourceFormat) -> bool {
        let is_in_hierarchy = || hierarchy::TOP_FOLDERS.iter().any(|top| path.starts_with(self.dir.join(top)));
        is_manifest(path)
            && !path.iter().any(|part| FOR_CI.iter().any(|name| part == *name))
            && (format == SourceFormat::Unstructured || is_in_hierarchy())
    }

    /// Each file's path from the top of the source, and its content.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.files.iter().map(|(path, content)| (path.as_path(), content.as_slice()))
    }

    /// The path from the sync's folder. It is empty for a link's target that lies beside the folder.
    pub(super) fn inner_path<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.dir).unwrap_or(Path::new(""))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree(files: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("tree");
        for file in files.iter().map(|file| root.join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        (outer, root)
    }

    fn paths(root: &Path, dir: &str, format: SourceFormat) -> Vec<String> {
        Files::load(root, dir, format).unwrap().iter().map(|(path, _)| path.display().to_string()).collect()
    }

    #[test]
    fn only_manifests_beneath_the_folder_are_read() {
        let skipped =
            ["a/README.md", "a/b.YAML", "a/.github/ci.yml", "a/x/.gitlab-ci.yml", "a/.git/c.yaml", "ab/c.yaml"];
        let read = ["a/.yaml", "a/cluster/deep/b.json", "a/other/c.yml"];
        let (_outer, root) = tree(&[&skipped[..], &read].concat());
        assert_eq!(paths(&root, "/a", SourceFormat::Unstructured), read);
        assert_eq!(paths(&root, "a", SourceFormat::Hierarchy), ["a/cluster/deep/b.json"]);
    }

    #[test]
    fn a_link_is_read_by_the_name_of_its_target() {
        let (_outer, root) = tree(&["a/a.yaml", "b/b.yaml", "b/c.txt"]);
        for (target, link) in [("../b/b.yaml", "a/b.txt"), ("../b/c.txt", "a/c.yaml"), ("../b", "a/folder")] {
            symlink(target, root.join(link)).unwrap();
        }
        assert_eq!(paths(&root, "a", SourceFormat::Unstructured), ["a/a.yaml", "b/b.yaml"]);
    }

    #[test]
    fn a_link_to_nothing_or_out_of_the_repository_is_refused() {
        let (_outer, root) = tree(&["a.yaml", "../outside.yaml"]);
        symlink("../outside.yaml", root.join("link.yaml")).unwrap();
        symlink("missing", root.join("notes.txt")).unwrap();
        let load = |dir| Files::load(&root, dir, SourceFormat::Unstructured).unwrap_err();
        assert_eq!(load("..")[0].code, Code::Fetch);
        let faults = load(".");
        assert!(faults[0].message.contains("out of the repository") && faults[1].message.contains("nowhere"));
    }
}

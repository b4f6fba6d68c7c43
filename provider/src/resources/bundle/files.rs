//! Reads `path`: a file, a folder of manifests, or a kustomization.

use std::{
    collections::HashMap,
    fmt::Display,
    path::{Path, PathBuf},
};

use kubesync_objects::{Object, ObjectId, owned::Declared, yaml};
use kubesync_plugin::{Diagnostic, Result};
use kubesync_source::kustomize::{FILE_NAMES, Kustomize};
use walkdir::WalkDir;

use super::source::tools;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub async fn read(path: &Path, allow_empty: bool) -> Result<Vec<Object>> {
    let mut found = Found::default();
    let folder =
        if is_kustomization(path) && path.is_file() { &Path::new(".").join(path).with_file_name("") } else { path };
    if FILE_NAMES.iter().any(|name| folder.join(name).is_file()) {
        let kustomize = Kustomize { allows_remote_bases: true, ..Kustomize::new(tools()?, false) };
        let built = kustomize.build_own(folder).await.map_err(|error| invalid(path, error))?;
        let text = String::from_utf8(built.unwrap_or_default()).map_err(|error| invalid(path, error))?;
        found.add(&text, Path::new("what Kustomize built"))?;
    } else {
        for file in manifests_in(path)? {
            found.add(&std::fs::read_to_string(&file).map_err(|error| invalid(&file, error))?, &file)?;
        }
    }
    if found.objects.is_empty() && !allow_empty {
        return Err(invalid(path, "it has no objects.").and("If this is meant, set `allow_empty = true`."));
    }
    Ok(found.objects)
}

/// The file itself, or the files in and beneath the folder, by name. Names that start with one of `skipped` are left out.
pub fn all_in(path: &Path, skipped: &[&str]) -> Result<Vec<PathBuf>> {
    let is_skipped = |name: &[u8]| skipped.iter().any(|start| name.starts_with(start.as_bytes()));
    let is_shown = |it: &walkdir::DirEntry| it.depth() == 0 || !is_skipped(it.file_name().as_encoded_bytes());
    let mut files = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| {
            invalid(
                error.path().unwrap_or(path),
                error.io_error().map_or_else(|| error.to_string(), ToString::to_string),
            )
        })?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

fn manifests_in(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = all_in(path, &["."])?;
    if let Some(file) = files.iter().find(|file| is_kustomization(file)) {
        return Err(invalid(file, "this is a kustomization, in a folder that has none at its top.")
            .and("Point `path` at its folder, or add a kustomization that names what to apply."));
    }
    if let Some(file) = files.iter().find(|file| file.ends_with("Chart.yaml")) {
        return Err(invalid(file, "this is a chart.").and("Give its folder as `chart` in a `helm` block."));
    }
    let is_manifest =
        |file: &Path| file.extension().is_some_and(|it| EXTENSIONS.iter().any(|e| it.eq_ignore_ascii_case(e)));
    files.retain(|file| file == path || is_manifest(file));
    Ok(files)
}

fn is_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

pub fn invalid(place: impl AsRef<Path>, problem: impl Display) -> Diagnostic {
    let detail = format!("{}: {problem}", place.as_ref().display());
    Diagnostic { detail, ..Diagnostic::error("Cannot read the bundle's files", "") }
}

#[derive(Default)]
struct Found {
    objects: Vec<Object>,
    places: HashMap<ObjectId, String>,
}

impl Found {
    fn add(&mut self, text: &str, file: &Path) -> Result<()> {
        for yaml::Document { line, content: mut object } in yaml::objects(text).map_err(|error| invalid(file, error))? {
            object.fold_string_data().map_err(|error| invalid(file, format!("line {line}: {object}: {error}")))?;
            if let Some(first) = self.places.insert(object.id(), format!("line {line} of {}", file.display())) {
                return Err(invalid(file, format!("line {line}: {object} is also declared in {first}")));
            }
            self.objects.push(Declared::new(object).object.folded());
        }
        Ok(())
    }
}

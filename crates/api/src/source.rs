//! Which files of a source Config Sync reads, by their names.

use std::path::Path;

/// The files that make a folder a kustomization.
pub const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The extensions of the files that hold objects.
pub const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Whether the file makes its folder a kustomization.
pub fn is_kustomization(path: impl AsRef<Path>) -> bool {
    KUSTOMIZATIONS.iter().any(|name| path.as_ref().ends_with(name))
}

/// Whether the file is read for objects.
pub fn is_manifest(path: impl AsRef<Path>) -> bool {
    // Unlike `Path::extension`, this takes in a file that is called `.yaml`.
    let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('.').is_some_and(|(_, extension)| MANIFEST_EXTENSIONS.contains(&extension))
}

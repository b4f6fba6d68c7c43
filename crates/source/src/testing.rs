//! What the tests of this crate share.

use std::path::Path;

use crate::Snapshot;

/// Writes files, with the folders that they are in.
pub fn write(folder: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.join(path), text).unwrap();
    }
}

pub fn listing(snapshot: &Snapshot) -> Vec<String> {
    snapshot.files().unwrap().iter().map(|path| path.display().to_string()).collect()
}

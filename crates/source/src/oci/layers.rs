//! Lays one layer of an image over the earlier ones.

use std::{
    fs::{self, File},
    io::{self, BufRead as _, BufReader, Read},
    path::{Component, Path, PathBuf},
};

use tar::{Archive, EntryType};

use crate::snapshot::clear;

const MAX_BYTES: u64 = 1 << 30;
const GZIP: [u8; 2] = [0x1f, 0x8b];
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// Marks the removal of the file whose name follows.
const WHITEOUT: &str = ".wh.";
/// Marks the removal of all that earlier layers have in its folder.
const OPAQUE: &str = ".wh..wh..opq";

/// Applies the archive in `layer` to `tree`, which must have no link in its path. Nothing is written outside that.
pub(super) fn apply(layer: &Path, tree: &Path) -> io::Result<()> {
    // Removals are about earlier layers, wherever they stand in this one.
    for entry in open(layer)?.entries()? {
        let entry = entry?;
        if entry.raw_file_position().saturating_add(entry.size()) > MAX_BYTES {
            return Err(io::Error::other("a layer unpacks to more than the limit of 1 GiB"));
        }
        let path = inside(tree, &entry.path()?)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.strip_prefix(WHITEOUT) {
            Some(_) if name == OPAQUE => clear(path.parent().unwrap_or(tree))?,
            Some("" | "." | "..") | None => {}
            Some(removed) => remove(&path.with_file_name(removed))?,
        }
    }
    for entry in open(layer)?.entries()? {
        let mut entry = entry?;
        let (path, kind) = (inside(tree, &entry.path()?)?, entry.header().entry_type());
        if path == tree || path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(WHITEOUT)) {
            continue;
        }
        if kind.is_dir() && path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            continue;
        }
        remove(&path)?;
        match kind {
            // With its own mode, a folder might be impossible to fill or to remove.
            EntryType::Directory => fs::create_dir_all(&path)?,
            EntryType::Regular | EntryType::Symlink | EntryType::Link => drop(entry.unpack_in(tree)?),
            _ => {}
        }
    }
    Ok(())
}

fn open(layer: &Path) -> io::Result<Archive<Box<dyn Read>>> {
    let mut file = BufReader::new(File::open(layer)?);
    let start = file.fill_buf()?;
    if start.starts_with(&ZSTD) {
        return Err(io::Error::other("a layer is compressed with zstd; use gzip"));
    }
    let is_gzip = start.starts_with(&GZIP);
    Ok(Archive::new(if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) }))
}

/// The entry's place in the tree, unless `..` or a link would take it out.
fn inside(tree: &Path, entry: &Path) -> io::Result<PathBuf> {
    let leads_out = || io::Error::other(format!("{} leads out of the image", entry.display()));
    let mut path = tree.to_owned();
    for part in entry.components() {
        match part {
            Component::Normal(_) if path.canonicalize().is_ok_and(|real| !real.starts_with(tree)) => {
                return Err(leads_out());
            }
            Component::Normal(name) => path.push(name),
            Component::ParentDir => return Err(leads_out()),
            _ => {}
        }
    }
    Ok(path)
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Snapshot,
        testing::{listing, write},
    };

    /// Each entry is a file's path, or `LINK>TARGET`.
    fn flatten(home: &Path, layers: &[&[&str]]) -> io::Result<Vec<String>> {
        let (folder, file) = (home.canonicalize()?.join("tree"), home.join("layer"));
        clear(&folder)?;
        for entries in layers {
            let mut archive = tar::Builder::new(File::create(&file)?);
            for entry in *entries {
                let (mut header, (path, target)) =
                    (tar::Header::new_old(), entry.split_once('>').unwrap_or((entry, "")));
                // The builder would refuse a path with `..`.
                header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
                header.set_size(0);
                if !target.is_empty() {
                    header.set_entry_type(EntryType::Symlink);
                    header.set_link_name(target)?;
                }
                header.set_cksum();
                archive.append(&header, io::empty())?;
            }
            archive.finish()?;
            apply(&file, &folder)?;
        }
        Ok(listing(&Snapshot { folder, revision: String::new() }))
    }

    #[test]
    fn later_layers_replace_and_remove() {
        let layers: [&[&str]; 2] =
            [&["./a", "/b", "c/old", "d/deep/e", "f/g"], &[".wh.a", "c/new", "c/.wh..wh..opq", ".wh.d", "f"]];
        assert_eq!(flatten(tempfile::tempdir().unwrap().path(), &layers).unwrap(), ["b", "c/new", "f"]);
    }

    #[test]
    fn a_layer_that_is_too_large_is_refused_unread() {
        let (home, mut header) = (tempfile::tempdir().unwrap(), tar::Header::new_gnu());
        header.set_path("large").unwrap();
        header.set_size(MAX_BYTES);
        header.set_cksum();
        fs::write(home.path().join("layer"), header.as_bytes()).unwrap();
        assert!(apply(&home.path().join("layer"), home.path()).unwrap_err().to_string().contains("limit of 1 GiB"));
    }

    #[rstest::rstest]
    #[case(&[&["../kept"][..]])]
    #[case(&[&["up>..", "up/kept"][..]])]
    #[case(&[&["up>.."][..], &["up/.wh.kept"]])]
    #[case(&[&["up>.."][..], &["up/.wh..wh..opq"]])]
    fn nothing_outside_the_tree_is_touched(#[case] layers: &[&[&str]]) {
        let home = tempfile::tempdir().unwrap();
        write(home.path(), &[("kept", "mine")]);
        let error = flatten(home.path(), layers).unwrap_err();
        assert!(error.to_string().contains("leads out of the image"), "{error}");
        assert_eq!(fs::read_to_string(home.path().join("kept")).unwrap(), "mine");
    }
}

//! Downloads a program from its makers, checks it and unpacks it.

use std::fs::File;
use std::io::{self, Cursor};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256, Sha512};

use super::catalog::Release;
use crate::download;

/// Lines of a checksum and a URL without `https://`.
pub(super) const PINS: &str = include_str!("checksums.txt");

/// A release could not be installed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Download(#[from] download::Error),
    #[error("{checksums} has no checksum for {file}")]
    NoChecksum { checksums: String, file: String },
    #[error("{file} has the checksum {found}, but its makers published {published}")]
    Mismatch { file: String, published: String, found: String },
    #[error("cannot unpack {file}")]
    Unpack { file: String, source: io::Error },
}

/// Writes the release's program to `program`, and only if it has the checksum in `pins`, or else the published one.
pub(super) async fn install(
    release: &Release,
    mirror: Option<&str>,
    pins: &str,
    program: &Path,
    bar: &ProgressBar,
) -> Result<(), Error> {
    let url = |file| format!("{}/{}/{file}", mirror.map_or("https:/", |url| url.trim_end_matches('/')), release.folder);
    let file = release.file.clone();
    let published = if let Some(pinned) = pinned(release, pins) {
        pinned.to_owned()
    } else {
        let checksums = download::get(&url(&release.checksums), &ProgressBar::hidden()).await?;
        let listed = checksum_of(&file, &String::from_utf8_lossy(&checksums));
        listed.ok_or_else(|| Error::NoChecksum { checksums: release.checksums.clone(), file: file.clone() })?
    };
    if let Ok(style) = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}") {
        bar.set_style(style);
    }
    let content = download::get(&url(&release.file), bar).await?;
    let is_sha512 = published.len() == 2 * Sha512::output_size();
    let found = if is_sha512 { hex::encode(Sha512::digest(&content)) } else { hex::encode(Sha256::digest(&content)) };
    if found != published {
        return Err(Error::Mismatch { file, published, found });
    }
    unpack(&file, &content, program).map_err(|source| Error::Unpack { file, source })
}

pub(super) fn pinned<'a>(release: &Release, pins: &'a str) -> Option<&'a str> {
    let url = format!("  {}/{}", release.folder, release.file);
    pins.lines().find_map(|line| line.strip_suffix(&url))
}

/// Reads the output of `sha256sum` or `sha512sum`, whose names may be paths, or a file that holds one bare checksum.
fn checksum_of(file: &str, checksums: &str) -> Option<String> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let checksum = words.next()?;
        words.next().is_none_or(|name| name.rsplit(['*', '/']).next() == Some(file)).then(|| checksum.to_lowercase())
    })
}

/// Takes only the member that is named like `program`, so an archive has no say in where files go.
fn unpack(file: &str, content: &[u8], program: &Path) -> io::Result<()> {
    let save = |reader: &mut dyn io::Read| {
        io::copy(reader, &mut File::options().write(true).create_new(true).mode(0o755).open(program)?).map(drop)
    };
    let is_program = |member: &Path| member.file_name() == program.file_name();
    match file.rsplit('.').next() {
        Some("zip") => {
            let mut archive = zip::ZipArchive::new(Cursor::new(content))?;
            for index in 0..archive.len() {
                let mut member = archive.by_index(index)?;
                if member.is_file() && member.enclosed_name().is_some_and(|name| is_program(&name)) {
                    return save(&mut member);
                }
            }
        }
        Some("gz") => {
            for member in tar::Archive::new(flate2::read::GzDecoder::new(content)).entries()? {
                let mut member = member?;
                if member.header().entry_type().is_file() && is_program(&member.path()?) {
                    return save(&mut member);
                }
            }
        }
        _ => return save(&mut &*content),
    }
    Err(io::Error::other("the program is not in it"))
}

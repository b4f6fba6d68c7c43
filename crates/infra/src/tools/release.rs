//! Downloads a program from its makers, checks it and unpacks it.

use std::fs::File;
use std::io::{self, Cursor};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};

use super::catalog::Release;
use crate::download;

/// A release could not be installed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Download(#[from] download::Error),
    #[error("{checksums} has no checksum for {file}")]
    NoChecksum { checksums: String, file: String },
    #[error("{file} has SHA-256 {found}, but its makers published {published}")]
    Mismatch { file: String, published: String, found: String },
    #[error("cannot unpack {file}")]
    Unpack { file: String, source: io::Error },
}

/// Writes the release's program to `program`, and only if its checksum is the published one.
pub(super) async fn install(
    release: &Release,
    mirror: Option<&str>,
    program: &Path,
    bar: &ProgressBar,
) -> Result<(), Error> {
    let url = |file| format!("{}/{}/{file}", mirror.map_or("https:/", |url| url.trim_end_matches('/')), release.folder);
    let file = release.file.clone();
    let checksums = download::get(&url(&release.checksums), &ProgressBar::hidden()).await?;
    let Some(published) = checksum_of(&file, &String::from_utf8_lossy(&checksums)) else {
        return Err(Error::NoChecksum { checksums: release.checksums.clone(), file });
    };
    if let Ok(style) = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}") {
        bar.set_style(style);
    }
    let content = download::get(&url(&release.file), bar).await?;
    let found = hex::encode(Sha256::digest(&content));
    if found != published {
        return Err(Error::Mismatch { file, published, found });
    }
    unpack(&file, &content, program).map_err(|source| Error::Unpack { file, source })
}

/// Reads `sha256sum`'s output, or a file that holds one bare checksum.
fn checksum_of(file: &str, checksums: &str) -> Option<String> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let checksum = words.next()?;
        words.next().is_none_or(|name| name.trim_start_matches('*') == file).then(|| checksum.to_lowercase())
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

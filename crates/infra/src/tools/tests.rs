use std::collections::HashMap;
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;

use http::StatusCode;
use rstest::rstest;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::http::{plain, serve};

const PROGRAM: &[u8] = b"#!/bin/sh\n";

fn tools_in(home: &TempDir) -> Tools {
    Tools {
        named: vec![home.path().join("named")],
        cache: home.path().join("cache"),
        path: home.path().join("path").into(),
        mirror: None,
        progress: MultiProgress::with_draw_target(ProgressDrawTarget::hidden()),
    }
}

/// The program, packed as its makers pack it.
fn packed(tool: Tool, file: &str) -> Vec<u8> {
    let members = [("dist/LICENSE".to_owned(), &b"terms"[..]), (format!("dist/{tool}"), PROGRAM)];
    match file.rsplit('.').next() {
        Some("zip") => {
            let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
            for (name, content) in members {
                archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
                archive.write_all(content).unwrap();
            }
            archive.finish().unwrap().into_inner()
        }
        Some("gz") => {
            let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
            for (name, content) in members {
                let mut header = tar::Header::new_gnu();
                header.set_size(content.len() as u64);
                archive.append_data(&mut header, name, content).unwrap();
            }
            archive.into_inner().unwrap().finish().unwrap()
        }
        _ => PROGRAM.to_vec(),
    }
}

/// Serves the tool's release on loopback. `checksums` gets the true checksum and the file's name.
async fn mirror(home: &TempDir, tool: Tool, checksums: fn(&str, &str) -> String) -> (Tools, AbortOnDropHandle<()>) {
    let release = tool.release(Platform::HOST).unwrap();
    let content = packed(tool, &release.file);
    let checksums = checksums(&hex::encode(Sha256::digest(&content)), &release.file).into_bytes();
    let path = |file| format!("/{}/{file}", release.folder);
    let files = HashMap::from([(path(&release.file), content), (path(&release.checksums), checksums)]);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mirror = Some(format!("http://user:hunter2@{}/", listener.local_addr().unwrap()));
    let server = serve(listener, None, move |request| {
        std::future::ready(match files.get(request.uri().path()) {
            Some(content) => plain(StatusCode::OK, content.clone()),
            None => plain(StatusCode::NOT_FOUND, ""),
        })
    });
    (Tools { mirror, ..tools_in(home) }, server)
}

fn listed(checksum: &str, file: &str) -> String {
    format!("{}  other.zip\n{checksum}  {file}\n", "0".repeat(64))
}

#[rstest]
#[case::tarball(Tool::Kustomize, listed)]
#[case::zip(Tool::Terraform, listed)]
#[case::bare_program_and_checksum(Tool::Kubectl, |checksum: &str, _: &str| checksum.to_owned())]
#[tokio::test]
async fn a_missing_program_is_downloaded_once(#[case] tool: Tool, #[case] checksums: fn(&str, &str) -> String) {
    let home = TempDir::new().unwrap();
    let (tools, server) = mirror(&home, tool, checksums).await;
    let (first, second) = tokio::try_join!(tools.require(tool), tools.require(tool)).unwrap();
    assert_eq!(std::fs::read(&first).unwrap(), PROGRAM);
    assert_eq!(first, second);
    drop(server);
    assert_eq!(tools.require(tool).await.unwrap(), first);
}

#[rstest]
#[case::wrong(|_: &str, file: &str| listed("abc", file), "but its makers published abc")]
#[case::unlisted(|checksum: &str, _: &str| listed(checksum, "else.zip"), "has no checksum for tofu_")]
#[tokio::test]
async fn a_download_without_the_right_checksum_is_not_installed(
    #[case] checksums: fn(&str, &str) -> String,
    #[case] cause: &str,
) {
    let home = TempDir::new().unwrap();
    let (tools, _server) = mirror(&home, Tool::Tofu, checksums).await;
    let Err(Error::Release { source, .. }) = tools.require(Tool::Tofu).await else { panic!("it was installed") };
    assert!(source.to_string().contains(cause), "{source}");
    assert_eq!(files::list(tools.cache()).unwrap(), [tools.cache().join("install.lock")]);
}

#[tokio::test]
async fn a_failed_download_names_the_url_but_not_the_password() {
    let home = TempDir::new().unwrap();
    let (tools, _server) = mirror(&home, Tool::Tofu, listed).await;
    let error = format!("{:?}", tools.require(Tool::Kind).await.unwrap_err());
    assert!(error.contains("/kubernetes-sigs/kind/releases/") && error.contains("404"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
fn named_folders_beat_the_cache_and_the_cache_beats_path() {
    let home = TempDir::new().unwrap();
    let tools = tools_in(&home);
    assert_eq!(tools.find(Tool::Kind), None);
    for folder in [home.path().join("path"), tools.release_home(Tool::Kind).join("bin"), home.path().join("named")] {
        let program = folder.join("kind");
        files::create_dir(&folder).unwrap();
        files::write(&program, PROGRAM).unwrap();
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        assert_eq!(tools.find(Tool::Kind), Some(program));
    }
}

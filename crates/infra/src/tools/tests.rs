//! The routes of every platform, against a mirror on loopback.

use std::collections::HashMap;
use std::io::{Cursor, Write};

use http::StatusCode;
use rstest::rstest;
use sha2::{Digest, Sha256, Sha512};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::http::{plain, serve};

const ENVTEST: &str = "github.com/kubernetes-sigs/controller-tools/releases/download";
const FAILING_CONDA: &str = "#!/bin/sh\necho nothing provides it >&2\nexit 1\n";

/// A mirror's files, by their paths. It is written from the makers' release scripts, and not from the catalog.
/// Each program holds its maker's host, its name and its platform.
#[derive(Default)]
struct Site(HashMap<String, Vec<u8>>);

impl Site {
    fn of_all_makers() -> Self {
        let mut site = Self::default();
        for platform @ Platform { os, arch } in Platform::ALL {
            let mut publish = |folder: &str, file: &str, members: &[&str], checksums: &str| {
                site.publish(platform, folder, file, members, checksums);
            };
            let servers: &[_] = if os == "linux" { &["kube-apiserver", "kube-controller-manager"] } else { &[] };
            for name in servers.iter().chain(&["kubectl"]) {
                publish(
                    &format!("dl.k8s.io/release/v1.34.3/bin/{os}/{arch}"),
                    name,
                    &[name],
                    &format!("{name}.sha256"),
                );
            }
            let etcd = format!("etcd-v3.5.16-{os}-{arch}");
            publish(
                "github.com/etcd-io/etcd/releases/download/v3.5.16",
                &format!("{etcd}.{}", if os == "linux" { "tar.gz" } else { "zip" }),
                &[&format!("{etcd}/etcdctl"), &format!("{etcd}/etcd")],
                "SHA256SUMS",
            );
            let (folder, kind) =
                ("github.com/kubernetes-sigs/kind/releases/download/v0.32.0", format!("kind-{os}-{arch}"));
            publish(folder, &kind, &["kind"], &format!("{kind}.sha256sum"));
            let folder = "github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1";
            publish(folder, &format!("kustomize_v5.8.1_{platform}.tar.gz"), &["kustomize"], "checksums.txt");
            let (helm, member) = (format!("helm-v3.19.0-{os}-{arch}.tar.gz"), format!("{os}-{arch}/helm"));
            publish("get.helm.sh", &helm, &[&format!("{os}-{arch}/LICENSE"), &member], &format!("{helm}.sha256sum"));
            for (folder, name, version) in [
                ("releases.hashicorp.com/terraform/1.15.5", "terraform", "1.15.5"),
                ("github.com/opentofu/opentofu/releases/download/v1.11.5", "tofu", "1.11.5"),
            ] {
                let stem = format!("{name}_{version}");
                publish(folder, &format!("{stem}_{platform}.zip"), &["LICENSE", name], &format!("{stem}_SHA256SUMS"));
            }
            for version in ["1.30.3", "1.34.1"] {
                let file = format!("envtest-v{version}-{os}-{arch}.tar.gz");
                let members = ["kubectl", "kube-apiserver", "etcd"].map(|it| format!("controller-tools/envtest/{it}"));
                let members = members.each_ref().map(String::as_str);
                publish(&format!("{ENVTEST}/envtest-v{version}"), &file, &members, &format!("{file}.sha512"));
            }
        }
        site
    }

    fn publish(&mut self, platform: Platform, folder: &str, file: &str, members: &[&str], checksums: &str) {
        let maker = if folder.starts_with(ENVTEST) { "envtest" } else { "makers" };
        let program = |member: &str| format!("{maker} {} {platform}", member.rsplit('/').next().unwrap());
        let content = pack(file, members.iter().map(|member| (*member, program(member))));
        let line = match checksums.rsplit('.').next() {
            Some("sha256") => hex::encode(Sha256::digest(&content)),
            Some("sha512") => format!("{}  /{file}\n", hex::encode(Sha512::digest(&content))),
            _ => format!("{}  {file}\n", hex::encode(Sha256::digest(&content))),
        };
        self.0.entry(format!("/{folder}/{checksums}")).or_default().extend(line.bytes());
        self.0.insert(format!("/{folder}/{file}"), content);
    }

    /// Changes every file whose path has that part.
    fn spoil(mut self, part: &str, change: fn(&mut Vec<u8>)) -> Self {
        self.0.iter_mut().filter(|(path, _)| path.contains(part)).for_each(|(_, content)| change(content));
        self
    }
}

fn pack<'a>(file: &str, mut members: impl Iterator<Item = (&'a str, String)>) -> Vec<u8> {
    match file.rsplit('.').next() {
        Some("zip") => {
            let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
            for (name, content) in members {
                archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
                archive.write_all(content.as_bytes()).unwrap();
            }
            archive.finish().unwrap().into_inner()
        }
        Some("gz") => {
            let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
            for (name, content) in members {
                let mut header = tar::Header::new_gnu();
                header.set_size(content.len() as u64);
                archive.append_data(&mut header, name, content.as_bytes()).unwrap();
            }
            archive.into_inner().unwrap().finish().unwrap()
        }
        _ => members.next().unwrap().1.into(),
    }
}

/// A machine with nothing installed, and its mirror.
struct Machine {
    home: TempDir,
    tools: Tools,
    server: AbortOnDropHandle<()>,
}

impl Machine {
    async fn new(platform: &str, Site(files): Site) -> Self {
        let (home, files) = (TempDir::new().unwrap(), std::sync::Arc::new(files));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let tools = Tools {
            named: vec![home.path().join("named")],
            cache: home.path().join("cache"),
            path: home.path().join("path").into(),
            mirror: Some(format!("http://user:hunter2@{}/", listener.local_addr().unwrap())),
            pins: "",
            platform: platform.parse().unwrap(),
            kubernetes: None,
            progress: MultiProgress::with_draw_target(ProgressDrawTarget::hidden()),
        };
        let server = serve(listener, None, move |request| {
            std::future::ready(match files.get(request.uri().path()) {
                Some(content) => plain(StatusCode::OK, content.clone()),
                None => plain(StatusCode::NOT_FOUND, ""),
            })
        });
        Self { home, tools, server }
    }

    /// Has another process write it. A file that this one has open when another test forks could not be run.
    fn add_program(&self, path: &str, script: &str) -> PathBuf {
        let (path, write) = (self.home.path().join(path), r#"mkdir -p "${0%/*}"; printf %s "$1" >"$0"; chmod +x "$0""#);
        assert!(
            std::process::Command::new("sh").args(["-c", write]).arg(&path).arg(script).status().unwrap().success()
        );
        path
    }

    /// What the program holds, or the error.
    async fn get(&self, tool: Tool) -> String {
        self.tools.require(tool).await.map_or_else(|error| error.to_string(), |program| files::read(&program).unwrap())
    }
}

#[rstest]
#[tokio::test]
async fn each_platform_gets_its_programs_when_conda_is_absent_fails_or_installs_nothing(
    #[values("linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64")] platform: &str,
    #[values(None, Some(FAILING_CONDA), Some("#!/bin/sh\n"))] conda: Option<&str>,
) {
    let machine = Machine::new(platform, Site::of_all_makers()).await;
    if let Some(script) = conda {
        machine.add_program("path/conda", script);
    }
    for tool in Tool::ALL {
        let expected = match (tool, platform) {
            (Tool::KubeControllerManager, "darwin_amd64") => "nobody publishes".to_owned(),
            (Tool::KubeControllerManager, "darwin_arm64") => "- conda-forge's kubernetes-server=1.34.3: ".to_owned(),
            (Tool::KubeApiserver, "darwin_amd64" | "darwin_arm64") => format!("envtest {tool} {platform}"),
            _ => format!("makers {tool} {platform}"),
        };
        let got = machine.get(tool).await;
        assert!(got.contains(&expected), "{expected} is not in: {got}");
    }
    let has_route = platform.starts_with("linux") || platform == "darwin_arm64" && conda.is_some();
    assert_eq!(machine.tools.can_get(Tool::KubeControllerManager), has_route);
}

#[tokio::test]
async fn apple_silicon_gets_kubernetes_from_conda_and_etcd_from_its_makers() {
    let machine = Machine::new("darwin_arm64", Site::of_all_makers()).await;
    let create = r#"#!/bin/sh
        while [ "$1" != --prefix ]; do shift; done
        mkdir -p "$2/bin" && cd "$2/bin" && printf %s "$3" | tee etcd kube-controller-manager && chmod +x *"#;
    machine.add_program("path/mamba", create);
    assert_eq!(machine.get(Tool::KubeControllerManager).await, "kubernetes-server=1.34.3");
    assert_eq!(machine.get(Tool::Etcd).await, "makers etcd darwin_arm64");
}

#[rstest]
#[tokio::test]
async fn a_download_that_fails_falls_through_to_envtest(
    #[values("linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64")] platform: &str,
) {
    let mut site = Site::of_all_makers().spoil("/etcd-v", |content| content.push(0));
    site.0.retain(|path, _| !path.starts_with("/dl.k8s.io/"));
    let machine = Machine::new(platform, site).await;
    for tool in [Tool::Etcd, Tool::KubeApiserver, Tool::Kubectl] {
        assert_eq!(machine.get(tool).await, format!("envtest {tool} {platform}"));
        assert!(machine.tools.find(tool).is_some());
    }
}

#[tokio::test]
async fn a_missing_program_is_downloaded_once() {
    let Machine { tools, server, home: _home } = Machine::new("linux_amd64", Site::of_all_makers()).await;
    let (first, second) = tokio::try_join!(tools.require(Tool::Tofu), tools.require(Tool::Tofu)).unwrap();
    assert_eq!(first, second);
    drop(server);
    assert_eq!(tools.require(Tool::Tofu).await.unwrap(), first);
}

#[rstest]
#[case::wrong(Tool::Tofu, Site::of_all_makers().spoil(".zip", |it| it.push(0)), "", "but its makers published")]
#[case::unlisted(Tool::Tofu, Site::of_all_makers().spoil("SUMS", Vec::clear), "", "has no checksum for tofu_")]
#[case::listed_but_not_the_pinned_one(Tool::Kind, Site::of_all_makers(), release::PINS, "published 295ac6d0")]
#[case::likewise_by_sha_512(Tool::KubeApiserver, Site::of_all_makers(), release::PINS, "published d9e0464d")]
#[tokio::test]
async fn a_download_without_the_right_checksum_is_not_installed(
    #[case] tool: Tool,
    #[case] site: Site,
    #[case] pins: &'static str,
    #[case] cause: &str,
) {
    let mut machine = Machine::new("darwin_amd64", site).await;
    machine.tools.pins = pins;
    let error = machine.get(tool).await;
    assert!(error.contains(cause), "{error}");
    assert_eq!(files::list(machine.tools.cache()).unwrap(), [machine.tools.cache().join("install.lock")]);
}

#[tokio::test]
async fn a_pinned_download_needs_no_list_of_checksums() {
    let mut machine = Machine::new("linux_arm64", Site::of_all_makers().spoil(".sha256", Vec::clear)).await;
    let checksum = hex::encode(Sha256::digest("makers kubectl linux_arm64"));
    machine.tools.pins = format!("{checksum}  dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl").leak();
    assert_eq!(machine.get(Tool::Kubectl).await, "makers kubectl linux_arm64");
}

#[test]
fn every_pin_belongs_to_a_route_and_every_envtest_archive_has_one() {
    let mut unused: Vec<_> = release::PINS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    for (platform, version) in kubernetes::every_series().flat_map(|it| Platform::ALL.map(|platform| (platform, it))) {
        for route in Tool::ALL.iter().flat_map(|tool| tool.routes(platform, version)) {
            let Source::Download(release) = &route.source else { continue };
            match release::pinned(release, release::PINS) {
                Some(pin) => unused.retain(|line| !line.starts_with(pin)),
                None => assert!(!release.folder.starts_with(ENVTEST), "{release:?}"),
            }
        }
    }
    assert_eq!(unused, [""; 0]);
}

#[tokio::test]
async fn when_all_routes_fail_each_is_named_with_its_cause_but_no_password() {
    let machine = Machine::new("linux_amd64", Site::default()).await;
    machine.add_program("path/micromamba", FAILING_CONDA);
    let error = machine.get(Tool::Etcd).await;
    for part in ["etcd=3.4.16: ", "nothing provides it", "/etcd-io/etcd/releases/", "envtest-v1.30.3", "404"] {
        assert!(error.contains(part) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn named_folders_beat_the_cache_and_the_cache_beats_path() {
    let machine = Machine::new("linux_amd64", Site::default()).await;
    assert_eq!(machine.tools.find(Tool::Kind), None);
    for path in ["path/kind", "cache/kind-0.32.0/bin/kind", "named/kind"] {
        let program = machine.add_program(path, "");
        assert_eq!(machine.tools.find(Tool::Kind), Some(program));
    }
}

#[tokio::test]
async fn a_program_of_another_version_than_the_one_asked_for_is_passed_over() {
    let mut machine = Machine::new("linux_amd64", Site::of_all_makers()).await;
    let named = machine.add_program("named/kube-apiserver", "#!/bin/sh\necho Kubernetes v1.33.0\n");
    let on_path = machine.add_program("path/kube-apiserver", "#!/bin/sh\necho Kubernetes v1.32.9\n");
    for (version, program) in [(None, &named), ("1.33".parse().ok(), &named), ("1.32".parse().ok(), &on_path)] {
        machine.tools.kubernetes = version;
        assert_eq!(machine.tools.find(Tool::KubeApiserver).as_ref(), Some(program));
    }
    machine.tools.kubernetes = "1.30".parse().ok();
    assert_eq!(machine.get(Tool::KubeApiserver).await, "envtest kube-apiserver linux_amd64");
}

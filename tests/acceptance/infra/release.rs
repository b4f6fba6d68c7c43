//! The release's files, as terraform and tofu judge them when a registry serves them.

use std::sync::{Arc, OnceLock};

use assert_cmd::prelude::*;
use http::StatusCode;
use kubesync_infra::http::{plain, serve};
use kubesync_infra::pki::Authority;
use kubesync_infra::tools::{Platform, Tool, Tools};
use kubesync_tests::{block_on, in_repository};
use serde_json::json;

use super::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TARGETS: [&str; 4] =
    ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-apple-darwin", "aarch64-apple-darwin"];

/// Stands in for the compiler: each program only names its target.
const BUILD: &str = r#"#!/bin/sh
while [ "$1" != --target ]; do shift; done
mkdir -p "$CARGO_TARGET_DIR/$2/release" && cd "$CARGO_TARGET_DIR/$2/release"
echo "$2" | tee kubesync >terraform-provider-kubesync && chmod +x ./*"#;
/// Stands in for `gh`: the files that it is given go to the folder `released`.
const GH: &str = r#"#!/bin/sh
mkdir -p "$HOME/released"
for argument; do [ ! -f "$argument" ] || cp "$argument" "$HOME/released"; done"#;

struct Publisher(Sandbox);

impl Publisher {
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.0.command(program);
        let path = format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("GNUPGHOME", self.0.path("gnupg")).env_remove("GPG_KEY");
        command
    }

    fn build(&self, targets: &[&str]) {
        let mut release = self.command(in_repository("scripts/release"));
        // rustc is found by way of the real home.
        release.envs(std::env::var_os("HOME").map(|home| ("HOME", home))).env_remove("PROFILE");
        release.env("BUILD", "build").env("CARGO_TARGET_DIR", self.0.path("target"));
        release.arg(self.0.path("dist")).args(targets).assert().success();
    }

    fn publish(&self, key: &str) -> Assert {
        self.command(in_repository("scripts/publish")).arg("dist").env("GPG_KEY", key).assert()
    }

    /// Makes a key that is named after its algorithm, and gives its public half.
    fn make_key(&self, algorithm: &str) -> String {
        let generate = ["--batch", "--passphrase=", "--quick-generate-key", algorithm, algorithm, "sign"];
        self.command("gpg").args(generate).assert().success();
        printed(&self.command("gpg").args(["--armor", "--export", algorithm]).assert().success())
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.command("gpgconf").args(["--kill", "gpg-agent"]).output().ok();
    }
}

/// The answer of the provider registry protocol at `path`, for the files in `released`.
fn registry(released: &Path, key: &str, path: &str) -> Option<Vec<u8>> {
    let stem = format!("terraform-provider-kubesync_{VERSION}");
    let read = |suffix| files::read(&released.join(format!("{stem}_{suffix}"))).unwrap();
    let protocols = serde_json::from_str::<serde_json::Value>(&read("manifest.json")).unwrap();
    let protocols = &protocols["metadata"]["protocol_versions"];
    let answer = match path.split('/').collect::<Vec<_>>()[1..] {
        [".well-known", "terraform.json"] => json!({ "providers.v1": "/v1/" }),
        ["v1", _, _, "versions"] => {
            let platforms = Platform::ALL.map(|Platform { os, arch }| json!({ "os": os, "arch": arch }));
            json!({ "versions": [{ "version": VERSION, "protocols": protocols, "platforms": platforms }] })
        }
        ["v1", _, _, VERSION, "download", os, arch] => {
            let (file, checksums) = (format!("{stem}_{os}_{arch}.zip"), read("SHA256SUMS"));
            json!({
                "protocols": protocols, "os": os, "arch": arch, "filename": file, "download_url": format!("/{file}"),
                "shasum": checksums.lines().find_map(|line| line.strip_suffix(&format!("  {file}")))?,
                "shasums_url": format!("/{stem}_SHA256SUMS"),
                "shasums_signature_url": format!("/{stem}_SHA256SUMS.sig"),
                "signing_keys": { "gpg_public_keys": [{ "ascii_armor": key }] },
            })
        }
        [file] => return std::fs::read(released.join(file)).ok(),
        _ => return None,
    };
    Some(answer.to_string().into())
}

#[test]
#[cfg_attr(not(has = "release_tools"), ignore = "needs Linux, gpg, zip and shasum")]
fn what_is_published_is_complete_signed_and_installs_from_a_registry() {
    let publisher = Publisher(Sandbox::default());
    let sandbox = &publisher.0;
    files::create_private_dir(&sandbox.path("gnupg")).unwrap();
    for (name, script) in [("bin/build", BUILD), ("bin/gh", GH)] {
        files::write_program(&sandbox.path(name), script.as_bytes()).unwrap();
    }
    let (key, _) = (publisher.make_key("rsa2048"), publisher.make_key("ed25519"));
    let released = sandbox.path("home/released");

    publisher.build(&TARGETS[..3]);
    assert_says(&printed(&publisher.publish("rsa2048").code(2)), &["darwin_arm64.zip is missing"]);
    publisher.build(&TARGETS[3..]);
    assert_says(&printed(&publisher.publish("ed25519").code(2)), &["only RSA and DSA"]);
    assert!(!released.exists());
    publisher.publish("rsa2048").success();
    assert_says(
        &sandbox.read(&format!("home/released/terraform-provider-kubesync_{VERSION}_SHA256SUMS")),
        &["manifest"],
    );

    let (authority, stranger) = (Authority::new("registry").unwrap(), Arc::new(OnceLock::<String>::new()));
    let tls = authority.server([127, 0, 0, 1].into()).unwrap().acceptor().unwrap();
    let other_key = Arc::clone(&stranger);
    let answer = move |request: http::Request<_>| {
        let found = registry(&released, other_key.get().unwrap_or(&key), request.uri().path());
        let mut response = found.map_or_else(|| plain(StatusCode::NOT_FOUND, ""), |body| plain(StatusCode::OK, body));
        response.headers_mut().insert(http::header::CONTENT_TYPE, "application/json".parse().unwrap());
        std::future::ready(response)
    };
    let (address, _server) = block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        (listener.local_addr().unwrap(), serve(listener, Some(tls), answer))
    });
    let trusted = sandbox.write("registry.crt", authority.certificate());
    let run = |cli: Tool, folder: &str, args: &[&str]| {
        let required = json!({ "kubesync": { "source": format!("{address}/acme/kubesync") } });
        let module = json!({ "terraform": { "required_providers": required } });
        sandbox.write(&format!("{folder}/main.tf.json"), module.to_string());
        let mut command = sandbox.command(block_on(Tools::from_env().unwrap().require(cli)).unwrap());
        command.arg(format!("-chdir={folder}")).args(args).env("SSL_CERT_FILE", &trusted).assert()
    };
    let platforms = Platform::ALL.map(|platform| format!("-platform={platform}"));
    for cli in [Tool::Terraform, Tool::Tofu] {
        assert_says(&printed(&run(cli, cli.name(), &["init", "-no-color"]).success()), &["signed, key ID"]);
        let installed = format!("{cli}/.terraform/providers/{address}/acme/kubesync/{VERSION}/{}", Platform::HOST);
        for program in [&format!("terraform-provider-kubesync_v{VERSION}"), "kubesync"] {
            assert_says(&sandbox.read(&format!("{installed}/{program}")), &[std::env::consts::ARCH, "linux"]);
        }
        let lock = [&["providers", "lock"], &platforms.each_ref().map(String::as_str)[..]].concat();
        run(cli, cli.name(), &lock).success();
        assert_eq!(sandbox.read(&format!("{cli}/.terraform.lock.hcl")).matches("h1:").count(), 4);
    }
    stranger.set(publisher.make_key("rsa3072")).unwrap();
    assert_says(&printed(&run(Tool::Terraform, "other", &["init", "-no-color"]).failure()), &["unknown issuer"]);
}

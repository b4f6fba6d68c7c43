//! What the real oci-sync, helm-sync and hydration-controller find in their images and their network.

use std::path::Path;

use k8s_openapi::api::core::v1::Container;
use kubesync_infra::{engine::served_ports, files};
use kubesync_source::Renderer;
use url::{Host, Url};

use super::{Node, pod::Env};

/// Config Sync always lets a kustomization run its own programs. Here they would run on the user's machine.
const WITHOUT_PLUGINS: &str = r#"for argument; do
  shift
  case $argument in --enable-alpha-plugins | --enable-exec) ;; *) set -- "$@" "$argument" ;; esac
done
"#;

/// Whether the container's image is the one that has git.
pub(super) fn has_shell(container: &Container) -> bool {
    container.image.as_ref().is_some_and(|image| image.contains("with-shell"))
}

/// Puts the programs that the container runs on its `PATH`, and gives the ports of this machine that it must reach.
pub(super) async fn equip(node: &Node, root: &Path, container: &Container, env: &mut Env) -> anyhow::Result<Vec<u16>> {
    let (bin, scratch) = (root.join(format!("{}-bin", container.name)), root.join("tmp"));
    [&bin, &scratch].into_iter().try_for_each(|folder| files::create_dir(folder))?;
    let provide = async |name, renderer, prologue: &str| {
        let program = node.kustomize.tools.locate(renderer).await?;
        let script = format!("#!/bin/sh\n{prologue}exec {} \"$@\"\n", shlex::try_quote(&program.to_string_lossy())?);
        anyhow::Ok(files::write_program(&bin.join(name), script.as_bytes())?)
    };
    let source = env.get("OCI_SYNC_IMAGE").or(env.get("HELM_REPO")).cloned();
    if !env.contains_key("OCI_SYNC_IMAGE") {
        provide("helm", Renderer::Helm, "").await?;
    }
    if source.is_none() {
        provide("kustomize", Renderer::Kustomize, if node.kustomize.allows_plugins { "" } else { WITHOUT_PLUGINS })
            .await?;
        env.insert("GIT_ALLOW_PROTOCOL".into(), if has_shell(container) { "http:https" } else { "none" }.into());
    }
    env.insert("PATH".into(), format!("{}:{}", bin.display(), std::env::var("PATH").unwrap_or_default()));
    env.insert("TMPDIR".into(), scratch.display().to_string());
    // A kustomization may name any of the scenario's servers.
    Ok(source.map_or_else(|| served_ports(Path::new(".")), |address| loopback_port(&address).into_iter().collect()))
}

/// The port of a URL or an image's name, if it is on this machine.
fn loopback_port(address: &str) -> Option<u16> {
    let url = Url::parse(&format!("http://{}", address.rsplit("://").next()?)).ok()?;
    let is_here = url.host()? == Host::Domain("localhost") || url.host()? == Host::<&str>::Ipv4([127, 0, 0, 1].into());
    url.port().filter(|_| is_here)
}

#[cfg(test)]
mod tests {
    use kubesync_source::{LIMIT, Program};

    #[rstest::rstest]
    #[case("127.0.0.1:5000/config:v1", Some(5000))]
    #[case("oci://localhost:5001/charts", Some(5001))]
    #[case("https://charts.example.com:8443", None)]
    #[case("127.0.0.1.example.com:5000/config", None)]
    fn only_a_server_on_this_machine_is_relayed(#[case] address: &str, #[case] port: Option<u16>) {
        assert_eq!(super::loopback_port(address), port);
    }

    #[test]
    fn the_flags_for_plugins_are_dropped_and_the_others_kept() {
        let mut shell = Program::bare("sh", LIMIT);
        shell.args(["-c", &format!("{}printf '%s|' \"$@\"", super::WITHOUT_PLUGINS), "kustomize"]);
        shell.args(["build", "a b", "--enable-alpha-plugins", "--enable-exec", "--enable-helm"]);
        assert_eq!(shell.run_blocking().unwrap(), b"build|a b|--enable-helm|");
    }
}

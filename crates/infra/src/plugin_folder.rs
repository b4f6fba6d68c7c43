//! The layout of a plugin folder that `kubesync install-provider` has filled.
//!
//! A lock file pins a provider to a checksum, so a rebuilt program in the same place would break every folder that
//! has used the old one. What Terraform sees is therefore a launcher that never changes, and the programs are kept
//! out of its sight.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::tools::Platform;

/// The provider's program.
pub const PROGRAM: &str = "terraform-provider-kubesync";
/// The provider's address.
pub const SOURCE: &str = "terraform.local/local/kubesync";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The file that Terraform takes for the provider.
pub fn launcher(plugins: &Path) -> PathBuf {
    plugins.join(format!("{SOURCE}/{VERSION}/{}/{PROGRAM}_v{VERSION}", Platform::HOST))
}

/// Its content. The path is relative, so that one lock file serves a whole team.
pub fn launcher_script() -> String {
    let program = programs(Path::new("../../../../..")).join(PROGRAM);
    format!("#!/bin/sh\nexec \"${{0%/*}}/{}\" \"$@\"\n", program.display())
}

/// Where the programs are.
pub fn programs(plugins: &Path) -> PathBuf {
    plugins.join(format!(".kubesync-{VERSION}"))
}

/// For the running provider: links to its programs from `.terraform`, if the launcher there is what started it.
///
/// `terraform init` links only to the launcher's folder. A copy that follows links, as from a plan job to an apply
/// job, would have a launcher with nothing to launch. With this link, it has the programs where the launcher looks.
pub fn link_programs() -> io::Result<()> {
    let data = env::var_os("TF_DATA_DIR").filter(|folder| !folder.is_empty()).unwrap_or_else(|| ".terraform".into());
    let providers = Path::new(&data).join("providers");
    let Ok(installed) = launcher(&providers).canonicalize() else { return Ok(()) };
    let Some(plugins) = installed.ancestors().nth(6) else { return Ok(()) };
    let (link, target) = (programs(&providers), programs(plugins));
    if env::current_exe()?.canonicalize()? != target.join(PROGRAM) || link.canonicalize().is_ok_and(|it| it == target) {
        return Ok(());
    }
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    std::os::unix::fs::symlink(target, link)
}

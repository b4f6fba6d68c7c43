//! Finds what this machine has, so that a test which needs more is reported as ignored, and not as passed.

use std::{env, process::Command};

fn main() {
    let needs = [
        ("config_sync", is_set("KUBESYNC_TEST_CONFIG_SYNC")),
        ("crds", is_set("KUBESYNC_TEST_CRDS")),
        ("kind", is_set("KUBESYNC_TEST_KIND")),
        ("oldest_terraform", is_set("KUBESYNC_TEST_OLDEST_TERRAFORM")),
        ("providers", is_set("KUBESYNC_TEST_PROVIDERS")),
        ("statuses", is_set("KUBESYNC_TEST_STATUSES")),
        ("crane", are_on_path(&["crane"])),
        ("prometheus", are_on_path(&["prometheus", "promtool"])),
        ("release_tools", are_on_path(&["gpg", "zip", "shasum"]) && cfg!(target_os = "linux")),
        ("ssh", are_on_path(&["ssh"])),
        ("namespaces", can_make_namespaces()),
    ];
    for (name, is_met) in needs {
        println!("cargo::rustc-check-cfg=cfg(has, values({name:?}))");
        if is_met {
            println!("cargo::rustc-cfg=has={name:?}");
        }
    }
    println!("cargo::rerun-if-env-changed=PATH");
}

fn is_set(variable: &str) -> bool {
    println!("cargo::rerun-if-env-changed={variable}");
    env::var_os(variable).is_some()
}

fn are_on_path(programs: &[&str]) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    programs.iter().all(|program| env::split_paths(&path).any(|folder| folder.join(program).exists()))
}

fn can_make_namespaces() -> bool {
    let script = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && ip address add 2001:db8::1/128 dev lo";
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--net", "--mount", "sh", "-c", script]);
    unshare.output().is_ok_and(|output| output.status.success())
}

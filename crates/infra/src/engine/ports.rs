//! Tells an engine whose programs have no network at which ports of loopback a scenario serves its sources.

use std::path::Path;

use crate::files;

const FILE: &str = "served-ports";

/// Notes the ports in the folder of the engine's entry, in place of an earlier scenario's.
pub fn note_served_ports(entry: &Path, ports: &[u16]) -> Result<(), files::Error> {
    files::write(&entry.join(FILE), serde_json::json!(ports).to_string())
}

/// The ports that were last noted there.
pub fn served_ports(entry: &Path) -> Vec<u16> {
    files::read(&entry.join(FILE)).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

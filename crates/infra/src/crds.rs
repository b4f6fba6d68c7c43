//! The CRDs that test clusters get.
//!
//! They are the project's own, unless `KUBESYNC_TEST_CRDS` names a folder of YAML files to take them from. That is
//! how the tests hold the project's types to upstream's.

use std::path::{Path, PathBuf};

use kubesync_objects::{InvalidObject, Object, yaml};
use serde_json::Value;

use crate::files;

const VARIABLE: &str = "KUBESYNC_TEST_CRDS";

/// A CRD could not be had.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{VARIABLE} names {}, where no YAML file defines {name}", folder.display())]
    Missing { folder: PathBuf, name: String },
    #[error("cannot read {}", path.display())]
    Yaml { path: PathBuf, source: yaml::Error },
    #[error(transparent)]
    Own(#[from] InvalidObject),
    #[error(transparent)]
    File(#[from] files::Error),
}

/// Those of RootSync, RepoSync and ResourceGroup.
pub fn config_sync() -> Result<Vec<Object>, Error> {
    kubesync_api::crd::config_sync().into_iter().map(chosen).collect()
}

/// That of Managed Prometheus' OperatorConfig.
pub fn operator_config() -> Result<Object, Error> {
    chosen(kubesync_api::crd::operator_config())
}

fn chosen(own: Value) -> Result<Object, Error> {
    let own = Object::try_from(own)?;
    match std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => find(Path::new(&folder), own.name()),
        None => Ok(own),
    }
}

fn find(folder: &Path, name: &str) -> Result<Object, Error> {
    for path in files::list(folder)?.into_iter().filter(|path| path.extension().is_some_and(|it| it == "yaml")) {
        let text = files::read(&path)?;
        // They are large, and parsing them all for each CRD would slow every start.
        if text.contains(name) {
            let documents = yaml::objects(&text).map_err(|source| Error::Yaml { path, source })?;
            if let Some(crd) = documents.into_iter().map(|document| document.content).find(|it| it.name() == name) {
                return Ok(crd);
            }
        }
    }
    Err(Error::Missing { folder: folder.to_owned(), name: name.to_owned() })
}

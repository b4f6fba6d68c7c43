//! The CRDs that test clusters get, which are generated from the project's own types.

use kubesync_objects::{InvalidObject, Object};

/// Those of RootSync, RepoSync and ResourceGroup.
pub fn config_sync() -> Result<Vec<Object>, InvalidObject> {
    kubesync_api::crd::config_sync().into_iter().map(Object::try_from).collect()
}

/// That of Managed Prometheus' OperatorConfig.
pub fn operator_config() -> Result<Object, InvalidObject> {
    kubesync_api::crd::operator_config().try_into()
}

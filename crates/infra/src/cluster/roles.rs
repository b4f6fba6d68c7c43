//! Fills the roles `admin`, `edit` and `view` where no controller manager does.

use kubesync_objects::{Apply, Cluster, Error, ObjectRef, Selector};
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Gives each the rules of the roles that are labelled for it now. Roles that come later are not taken in.
pub(super) async fn aggregate(cluster: &Cluster) -> Result<(), Error> {
    let kind = cluster.kind(RBAC, "ClusterRole").await?;
    // Each is itself a part of the next.
    for name in ["view", "edit", "admin"] {
        let labels = Some(format!("rbac.authorization.k8s.io/aggregate-to-{name}=true"));
        let parts = cluster.list(&kind, &Selector { labels, ..Selector::default() }).await?;
        let rules: Vec<&Value> = parts.iter().filter_map(|part| part.json()["rules"].as_array()).flatten().collect();
        let role = ObjectRef::new(RBAC, "ClusterRole", None, name);
        cluster.merge(&role, "", &json!({ "rules": rules }), Apply::by("kubesync")).await?;
    }
    Ok(())
}

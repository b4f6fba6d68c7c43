//! An operator that gives each Order a ticket, and has a race in it for `kubesync run --explore` to find.
//!
//! It creates the ticket, and then notes that in the Order's status. If anything comes between the two, the next try
//! creates a second ticket. The cure is to name the ticket after its Order, so that a second create fails.

use std::{sync::Arc, time::Duration};

use futures::StreamExt as _;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt as _,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, Patch, PatchParams, PostParams},
    runtime::{Controller, controller::Action, watcher},
};
use serde_json::json;

fn order_kind() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Order"))
}

async fn reconcile(order: Arc<DynamicObject>, client: Arc<Client>) -> kube::Result<Action> {
    let (name, namespace) = (order.name_any(), order.namespace().unwrap_or_default());
    let orders = Api::<DynamicObject>::namespaced_with((*client).clone(), &namespace, &order_kind());
    // The cache may be behind our own last write.
    if orders.get_opt(&name).await?.is_some_and(|order| order.data["status"]["ticket"].is_null()) {
        let labels = Some([("order".to_owned(), name.clone())].into());
        let metadata = ObjectMeta { generate_name: Some("ticket-".to_owned()), labels, ..ObjectMeta::default() };
        let tickets = Api::<ConfigMap>::namespaced((*client).clone(), &namespace);
        let ticket = tickets.create(&PostParams::default(), &ConfigMap { metadata, ..ConfigMap::default() }).await?;
        let status = json!({ "status": { "ticket": ticket.name_any() } });
        orders.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await?;
    }
    Ok(Action::await_change())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> kube::Result<()> {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let client = Client::try_default().await?;
    let orders = Api::<DynamicObject>::all_with(client.clone(), &order_kind());
    Controller::new_with(orders, watcher::Config::default(), order_kind())
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_millis(100)), Arc::new(client))
        .for_each(|outcome| async move { outcome.err().iter().for_each(|error| eprintln!("{error}")) })
        .await;
    Ok(())
}

//! An operator that keeps a ConfigMap for each Greeting.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::{Api, Client, CustomResource, Resource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced, status = "GreetingStatus")]
pub struct GreetingSpec {
    #[schemars(length(min = 1))]
    pub to: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub struct GreetingStatus {
    pub greeted: String,
}

/// Reconciles until it is dropped.
pub async fn run(client: Client) {
    let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(1));
    Controller::new(Api::<Greeting>::all(client.clone()), Default::default())
        .owns(Api::<ConfigMap>::all(client.clone()), Default::default())
        .run(reconcile, retry, Arc::new(client))
        .for_each(async |outcome| {
            if let Err(error) = outcome {
                eprintln!("{error}");
            }
        })
        .await;
}

async fn reconcile(greeting: Arc<Greeting>, client: Arc<Client>) -> Result<Action, kube::Error> {
    let (name, namespace) = (greeting.name_any(), greeting.namespace().unwrap_or_default());
    let card = ConfigMap {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            owner_references: Some(greeting.controller_owner_ref(&()).into_iter().collect()),
            ..Default::default()
        },
        data: Some([("text".into(), format!("Hello, {}!", greeting.spec.to))].into()),
        ..Default::default()
    };
    let cards = Api::<ConfigMap>::namespaced(Client::clone(&client), &namespace);
    cards.patch(&name, &PatchParams::apply("greeter").force(), &Patch::Apply(card)).await?;

    let status = Patch::Merge(json!({"status": {"greeted": greeting.spec.to}}));
    let greetings = Api::<Greeting>::namespaced(Client::clone(&client), &namespace);
    greetings.patch_status(&name, &PatchParams::default(), &status).await?;
    Ok(Action::await_change())
}

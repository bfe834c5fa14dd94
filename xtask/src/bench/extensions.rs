//! The work on custom resources and webhooks.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use keelson_object::{Value, json};

use super::run::{IN_FLIGHT, Run, check, json_items};
use super::webhook::{self, Webhook};
use super::work::CORE;
use super::{objects, routes};
use crate::cluster::{ADMIN_TOKEN, Call, Client};

const DEFINITIONS: usize = 100;
const ROUTES: usize = 5000;

impl Run {
    pub(super) async fn custom_resources(&mut self) -> Result<()> {
        let (admin, random) = (self.cluster.connect(ADMIN_TOKEN).await?, self.random());
        // The first use counts too, since that is when a server may compile the schema.
        self.cpu("install a CRD, and use it once", DEFINITIONS, IN_FLIGHT, async |client, index| {
            let definition = routes::definition(index, &mut random(index));
            admin
                .expect(Call::post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition))
                .await?;
            let route = routes::route(index, "first", &mut random(index));
            until(client, Call::post(format!("{}?dryRun=All", routes::path(index)), &route), check_route)
                .await
        })
        .await?;
        self.cpu(
            "create a custom resource with defaults and CEL rules",
            ROUTES,
            IN_FLIGHT,
            async |client, index| {
                let route = routes::route(0, &format!("route-{index}"), &mut random(index));
                check_route(&client.expect(Call::post(routes::path(0), &route)).await?.json()?)
            },
        )
        .await?;
        self.cpu(&format!("list {ROUTES} of them"), 20, 1, async |client, _| {
            let list = client.expect(Call::get(format!("{}?resourceVersion=0", routes::path(0)))).await?;
            let items = json_items(&list.body)?;
            ensure!(items.len() == ROUTES, "the list has {} routes", items.len());
            items.into_iter().try_for_each(|item| check_route(&json::parse(item)?))
        })
        .await
    }

    pub(super) async fn webhooks(&mut self) -> Result<()> {
        let (webhook, random) = (Webhook::start().await?, self.random());
        let configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
        self.cluster
            .connect(ADMIN_TOKEN)
            .await?
            .expect(Call::post(configurations, &webhook.configuration()))
            .await?;
        let create = |query, index| {
            let object = objects::config_map(&format!("hooked-{index}"), &mut random(index));
            Call::post(format!("{CORE}/configmaps{query}"), &object)
        };
        let was_mutated = |object: &Value| check(object, "metadata.labels.app", webhook::LABEL);
        until(&self.client, create("?dryRun=All", 0), was_mutated).await?;
        self.cpu("create a ConfigMap through a mutating webhook", 5000, IN_FLIGHT, async |client, index| {
            was_mutated(&client.expect(create("", index)).await?.json()?)
        })
        .await
    }
}

fn check_route(route: &Value) -> Result<()> {
    check(route, "spec.parent.kind", "Gateway")
}

/// Repeats a call until its answer passes, because stock takes a moment to notice a new extension.
async fn until(client: &Client, call: Call, passes: impl Fn(&Value) -> Result<()>) -> Result<()> {
    for _ in 0..300 {
        if passes(&client.send(call.clone()).await?.json().unwrap_or_default()).is_ok() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    bail!("after a minute, the answer is still {}", String::from_utf8_lossy(&client.send(call).await?.body))
}

//! ComponentStatus, the deprecated report on the control plane's health.

use std::net::Ipv4Addr;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use keelson_client::{Client, Options, Origin, Scheme, Trust};
use keelson_object::{Value, value};

use crate::Registry;

/// The components that are looked for on this machine, and their ports.
const NEIGHBOURS: [(&str, u16); 2] = [("scheduler", 10259), ("controller-manager", 10257)];
/// The store goes by the name that tools look for.
const STORE: &str = "etcd-0";
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPORT_BYTES: usize = 10 << 10;

/// The component `name`, or all of them if that is empty. The others are not probed.
pub(super) async fn named(registry: &Registry, name: &str) -> Vec<(&'static str, Value)> {
    let wanted = NEIGHBOURS.into_iter().filter(|(known, _)| name.is_empty() || name == *known);
    let mut all = join_all(wanted.map(|(name, port)| async move { report(name, probe(port).await) })).await;
    let health = registry.objects().store().health();
    all.push(report(STORE, health.map(|()| "ok".to_owned()).map_err(|error| error.to_string())));
    all
}

fn report(name: &'static str, health: Result<String, String>) -> (&'static str, Value) {
    let (status, message) = health.map_or_else(|why| ("False", why), |message| ("True", message));
    let object = value!({
        "apiVersion": "v1", "kind": "ComponentStatus", "metadata": {"name": name},
        "conditions": [{"type": "Healthy", "status": status, "message": message}],
    });
    (name, object)
}

/// The components make their own certificates, so there is nothing to verify them against.
async fn probe(port: u16) -> Result<String, String> {
    let call = async {
        let client =
            Client::new(Options { trust: Trust::Anyone, identity: None, connect_timeout: PROBE_TIMEOUT })?;
        let mut request = http::Request::new(Bytes::new());
        *request.uri_mut() = http::Uri::from_static("/healthz");
        let origin = Origin::at(Scheme::Https, (Ipv4Addr::LOCALHOST, port).into());
        client.fetch(&origin, request, PROBE_TIMEOUT, MAX_REPORT_BYTES).await
    };
    let answer = call.await.map_err(|error| error.to_string())?;
    if !answer.status().is_success() {
        return Err(format!("/healthz answered {}", answer.status()));
    }
    Ok(String::from_utf8_lossy(answer.body()).into())
}

//! The holder of a Lease, who renews it as a kubelet does.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use http::{Method, StatusCode};
use keelson_object::{Value, value};
use tokio::sync::Mutex;

use super::check::check;
use super::format::Format;
use crate::cluster::{Call, Client};

pub(super) const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(50);
const MOST_REFUSALS: usize = 1000;

pub(super) struct Holder {
    client: Client,
    pub(super) path: String,
    /// As it was last answered, and how often it was renewed.
    lease: Mutex<(Value, usize)>,
}

impl Holder {
    pub(super) async fn new(client: &Client, namespace: &str, name: &str) -> Result<Self> {
        let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        let spec = value!({"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renew_time(0)});
        let lease =
            client.object(Call::post(&leases, &value!({"metadata": {"name": name}, "spec": spec}))).await?;
        Ok(Self { client: client.clone(), path: format!("{leases}/{name}"), lease: Mutex::new((lease, 0)) })
    }

    pub(super) async fn many(
        client: &Client,
        namespace: &str,
        prefix: &str,
        count: usize,
    ) -> Result<Vec<Self>> {
        let mut holders = Vec::new();
        for index in 0..count {
            holders.push(Self::new(client, namespace, &format!("{prefix}-{index}")).await?);
        }
        Ok(holders)
    }

    /// A renewal that flow control refuses is sent again.
    pub(super) async fn renew(&self, format: Format) -> Result<()> {
        let (lease, count) = &mut *self.lease.lock().await;
        *count += 1;
        let (time, media_type) = (renew_time(*count), format.media_type());
        lease.ensure_map().entry("spec").ensure_map().insert("renewTime", &time);
        let call =
            Call::new(Method::PUT, &self.path).body(media_type, format.encode(lease)?).accept(media_type);
        for _ in 0..MOST_REFUSALS {
            let answer = self.client.send(call.clone()).await?;
            if answer.status != StatusCode::TOO_MANY_REQUESTS {
                ensure!(
                    answer.status.is_success(),
                    "{}: {}",
                    self.path,
                    String::from_utf8_lossy(&answer.body)
                );
                *lease = format.decode(&answer.body)?;
                return check(lease, "spec.renewTime", &time);
            }
            tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
        }
        bail!("{} was refused {MOST_REFUSALS} times", self.path)
    }
}

fn renew_time(count: usize) -> String {
    format!("2025-01-01T00:00:00.{:06}Z", count % 1_000_000)
}

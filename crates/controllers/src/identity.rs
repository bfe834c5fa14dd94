//! The Lease by which this server shows that it runs, and the removal of those of servers that are gone.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::{SignedDuration, Timestamp};
use keelson_kinds::Resource;
use keelson_object::{Reason, Status, Value, value};
use keelson_registry::{DeleteOptions, Filter, Preconditions, Registry, metadata};
use keelson_types::coordination::v1::Lease;
use keelson_types::view::View;
use tokio::time::{Instant, sleep};

use crate::queue::Loop;
use crate::target::Target;

const NAMESPACE: &str = "kube-system";
const LABEL: &str = "apiserver.kubernetes.io/identity";
const COMPONENT: &str = "kube-apiserver";
const DURATION: Duration = Duration::from_secs(3600);
const SHARED_RENEWAL: Duration = Duration::from_secs(10);
/// With no other server to tell, an idle one leaves its disk alone.
const LONE_RENEWAL: Duration = Duration::from_secs(900);

struct Identity {
    registry: Registry,
    leases: Arc<Resource>,
    host: String,
    name: String,
    /// Tells this run from earlier ones on the host.
    holder: String,
}

/// Writes the Lease, and gives the loop that renews it.
pub(crate) async fn run(registry: &Registry, host: &str) -> Result<Loop, Status> {
    let leases = registry.objects().catalog().require("coordination.k8s.io", "leases")?.clone();
    let name = lease_name(host);
    let holder = format!("{name}_{}", uuid::Uuid::new_v4());
    let identity = Identity { registry: registry.clone(), leases, host: host.into(), name, holder };
    report(identity.renew().await);
    let period = if registry.objects().store().is_shared() { SHARED_RENEWAL } else { LONE_RENEWAL };
    Ok(Box::pin(async move {
        loop {
            report(identity.collect().await);
            let next_collection = Instant::now() + DURATION;
            while Instant::now() < next_collection {
                sleep(period).await;
                report(identity.renew().await);
            }
        }
    }))
}

/// The store reports its own outages, and a conflict means that someone else did the work.
fn report(outcome: Result<(), Status>) {
    if let Err(status) = outcome
        && !matches!(status.reason, Reason::Conflict | Reason::ServiceUnavailable)
    {
        tracing::warn!(reason = ?status.message, "cannot keep the servers' identity Leases up to date");
    }
}

/// The name that stock would take on this host, so that one takes over the other's Lease.
fn lease_name(host: &str) -> String {
    let parts = [host, COMPONENT].map(|part| [&(part.len() as u16).to_be_bytes(), part.as_bytes()].concat());
    let hash = digest(&SHA256, &parts.concat());
    format!("apiserver-{}", data_encoding::BASE32_NOPAD.encode(&hash.as_ref()[..16]).to_lowercase())
}

impl Identity {
    async fn renew(&self) -> Result<(), Status> {
        let stored = self.registry.objects().get(&self.leases, NAMESPACE, &self.name);
        let mut lease = stored.map(|stored| stored.to_value()).unwrap_or_else(|| {
            // A label's value is shorter than a host's name may be.
            let host = self.host.get(..63).unwrap_or(&self.host).trim_end_matches(['.', '-']);
            let labels = value!({LABEL: COMPONENT, "kubernetes.io/hostname": host});
            value!({
                "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                "metadata": {"namespace": NAMESPACE, "name": &self.name, "labels": labels},
            })
        });
        let spec = value!({
            "holderIdentity": &self.holder,
            "leaseDurationSeconds": DURATION.as_secs().cast_signed(),
            "renewTime": format!("{:.6}", Timestamp::now()),
        });
        lease.ensure_map().insert("spec", spec);
        self.registry.seed(vec![lease]).await
    }

    async fn collect(&self) -> Result<(), Status> {
        let all = self.registry.objects().list(&self.leases, Filter::in_namespace(NAMESPACE));
        for stored in all.filter(|stored| stored.label(LABEL) == Some(COMPONENT)) {
            let lease = stored.to_value();
            if has_expired(&lease) {
                let options = DeleteOptions {
                    preconditions: Preconditions::of(metadata(&lease)),
                    ..Default::default()
                };
                Target::new(&self.leases, NAMESPACE, stored.name()).delete(&self.registry, &options).await?;
            }
        }
        Ok(())
    }
}

fn has_expired(lease: &Value) -> bool {
    let spec = Lease::new(lease).spec();
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds().get());
    spec.renew_time().option().is_none_or(|renewed| Timestamp::now().duration_since(renewed) > duration)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lease_has_the_name_that_stock_gives_it() {
        assert_eq!(super::lease_name("vm"), "apiserver-wlv32tlttr4jl3gtroqexyxapa");
    }
}

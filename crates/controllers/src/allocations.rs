//! Repairs the records of cluster IPs and node ports at start, and again for as long as something is amiss.

use std::time::Duration;

use keelson_object::{Reason, Status};
use keelson_registry::{Registry, Unclaimed};

use crate::queue::Loop;

/// Far longer than a server may take between claiming an address and creating its Service.
const PATIENCE: Duration = Duration::from_secs(180);

/// Returns once every Service's addresses and ports are recorded.
pub(crate) async fn repair(registry: &Registry) -> Result<Loop, Status> {
    let mut amiss = pass(registry, &Unclaimed::default()).await?;
    let registry = registry.clone();
    Ok(Box::pin(async move {
        while let Some(unclaimed) = &amiss {
            tokio::time::sleep(PATIENCE).await;
            match pass(&registry, unclaimed).await {
                Ok(next) => amiss = next,
                Err(status) => tracing::warn!("cannot repair the Services' allocations: {status}"),
            }
        }
    }))
}

async fn pass(registry: &Registry, earlier: &Unclaimed) -> Result<Option<Unclaimed>, Status> {
    loop {
        match registry.repair_allocations(earlier).await {
            Err(status) if status.reason == Reason::Conflict => {}
            outcome => return outcome,
        }
    }
}

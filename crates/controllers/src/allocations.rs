//! Repairs the records of cluster IPs and node ports: at start, when an IPAddress that is in use is deleted,
//! and at intervals while something is amiss or other servers write too.

use std::time::Duration;

use keelson_object::{Reason, Status};
use keelson_registry::{Change, Registry, Unclaimed};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep, sleep_until};

use crate::queue::Loop;

/// Far longer than a server may take between claiming an address and creating its Service.
const PATIENCE: Duration = Duration::from_secs(180);
/// An IPAddress that goes with its Service is seen to go just before it.
const SETTLING: Duration = Duration::from_millis(200);

/// Returns once every Service's addresses and ports are recorded.
pub(crate) async fn repair(registry: &Registry) -> Result<Loop, Status> {
    let (objects, (report, mut deleted)) = (registry.objects(), unbounded_channel());
    let notice = move |change: &Change<'_>| {
        drop(change.before().filter(|_| change.after().is_none()).map(|record| report.send(record)));
    };
    let records = objects.catalog().resource("networking.k8s.io", "ipaddresses");
    let observer = records.map(|records| objects.observe(records, notice)).transpose()?;
    let mut amiss = pass(registry, &Unclaimed::default()).await?;
    let (registry, is_shared) = (registry.clone(), objects.store().is_shared());
    Ok(Box::pin(async move {
        let (_observer, mut due) = (observer, Instant::now() + PATIENCE);
        loop {
            let earlier = tokio::select! {
                () = sleep_until(due), if is_shared || amiss.is_some() => amiss.take().unwrap_or_default(),
                Some(first) = deleted.recv() => {
                    let mut records = vec![first];
                    records.extend(std::iter::from_fn(|| deleted.try_recv().ok()));
                    sleep(SETTLING).await;
                    if !records.iter().any(|record| registry.is_address_in_use(record)) {
                        continue;
                    }
                    // It is too soon to free anything.
                    Unclaimed::default()
                }
                else => return,
            };
            amiss = pass(&registry, &earlier).await.unwrap_or_else(|status| {
                tracing::warn!("cannot repair the Services' allocations: {status}");
                Some(earlier)
            });
            due = Instant::now() + PATIENCE;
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

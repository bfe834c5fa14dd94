//! The etcd leases that make entries expire. Entries that are due at about the same time share one.

use std::time::{Duration, Instant};

use keelson_client::grpc::Status;
use tokio::sync::Mutex;

use super::Client;

/// etcd deletes a lease's keys in one step, during which it does nothing else.
const MOST_ENTRIES: u32 = 1000;

pub(super) struct Leases {
    reuse: Duration,
    open: Mutex<Vec<Lease>>,
}

struct Lease {
    id: i64,
    /// The time to live of its entries, in seconds.
    serves: u64,
    /// Until then it lasts as long as they need.
    open_until: Instant,
    entries: u32,
}

impl Leases {
    pub(super) fn new(reuse: Duration) -> Self {
        Self { reuse, open: Mutex::default() }
    }

    /// A lease that lasts this long, and at most a twentieth longer.
    pub(super) async fn lasting(&self, time_to_live: Duration, client: &Client) -> Result<i64, Status> {
        let serves = time_to_live.as_secs() + u64::from(time_to_live.subsec_nanos() > 0);
        let (mut open, now) = (self.open.lock().await, Instant::now());
        open.retain(|lease| now < lease.open_until && lease.entries < MOST_ENTRIES);
        if let Some(lease) = open.iter_mut().find(|lease| lease.serves == serves) {
            lease.entries += 1;
            return Ok(lease.id);
        }
        let extra = self.reuse.as_secs().min(serves / 20);
        let id = client.grant(serves + extra).await?;
        open.push(Lease { id, serves, open_until: now + Duration::from_secs(extra), entries: 1 });
        Ok(id)
    }

    pub(super) async fn forget(&self) {
        self.open.lock().await.clear();
    }
}

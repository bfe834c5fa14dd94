//! Has etcd drop its old revisions, in turn with the other servers.
//!
//! They agree through one key, as stock's do. At each interval a server tries to write it. That succeeds
//! only if nobody has since the server last looked, and it then compacts up to the revision of that look.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use keelson_client::grpc::{Code, Status};

use super::Client;
use super::cluster::Cluster;
use super::wire::{Compare, Operation, Txn};

const KEY: Bytes = Bytes::from_static(b"compact_rev_key");

#[derive(Default)]
struct Look {
    key_version: u64,
    revision: u64,
}

pub(super) async fn run(cluster: Arc<Cluster>, interval: Duration) {
    let mut last = Look::default();
    loop {
        tokio::time::sleep(interval).await;
        match take_turn(&cluster.client, &mut last).await {
            // Someone compacted further, or etcd was restored.
            Err(status) if status.code == Code::OUT_OF_RANGE => {}
            Err(cause) => tracing::warn!(%cause, "cannot compact etcd, and will try again"),
            Ok(()) => {}
        }
    }
}

async fn take_turn(client: &Client, last: &mut Look) -> Result<(), Status> {
    let txn = Txn {
        conditions: vec![Compare::at_version(KEY, last.key_version)],
        then: vec![Operation::put(KEY, last.revision.to_string().into(), 0)],
        otherwise: vec![Operation::get(KEY)],
    };
    let outcome = client.txn(&txn).await?;
    let found = outcome.found();
    let key_version = if outcome.succeeded { last.key_version + 1 } else { found.map_or(0, |it| it.version) };
    let due = std::mem::replace(last, Look { key_version, revision: outcome.header.revision }).revision;
    if outcome.succeeded && due > 0 { client.compact(due).await } else { Ok(()) }
}

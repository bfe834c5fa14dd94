//! Background loops: the objects that every cluster starts with, and the housekeeping that makes a
//! server usable without a controller manager.
//!
//! A loop keeps no copies of objects, and never polls them. An observer on the store's writer thread
//! queues the name of whatever needs attention, and the loop then reads it afresh from the index.

mod allocations;
mod availability;
mod bootstrap;
mod certificates;
mod definitions;
mod flow_schemas;
mod housekeeping;
mod meters;
mod queue;
mod target;

use std::net::IpAddr;

pub use bootstrap::{Trust, last_release_at_most};
pub use housekeeping::{Selection, names};
use keelson_config::Live;
use keelson_object::{Status, Value};
use keelson_registry::Registry;
use tokio::task::JoinSet;

#[derive(Clone, Debug)]
pub struct Config {
    /// Where Pods reach this server. With a loopback address the `kubernetes` Service has no endpoints.
    pub advertise_address: IpAddr,
    pub secure_port: u16,
    /// Makes the `kubernetes` Service a NodePort one.
    pub node_port: Option<u16>,
    pub trust: Live<Trust>,
    /// The default roles and their bindings.
    pub policy: Vec<Value>,
    pub housekeeping: Selection,
    /// The PEM certificates for `kube-root-ca.crt`, with which clients verify this server.
    pub root_ca: String,
}

/// The running loops. Dropping it stops them.
#[must_use = "the loops stop when this is dropped"]
pub struct Controllers(JoinSet<()>);

/// Returns once the bootstrap objects exist, with the loops running.
pub async fn start(registry: &Registry, config: Config) -> Result<Controllers, Status> {
    let mut loops = vec![allocations::repair(registry).await?, bootstrap::run(registry, &config).await?];
    loops.push(flow_schemas::prepare(registry)?);
    loops.extend(definitions::prepare(registry)?);
    loops.extend(availability::prepare(registry)?);
    loops.extend(config.housekeeping.prepare(registry, &config)?);
    Ok(Controllers(loops.into_iter().collect()))
}

impl Controllers {
    /// Stops the loops, and waits until they have let go of the registry.
    pub async fn stop(mut self) {
        self.0.shutdown().await;
    }
}

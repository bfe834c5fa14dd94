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
mod identity;
mod meters;
mod pretend;
mod queue;
mod target;

use std::net::IpAddr;
use std::sync::Arc;

use bootstrap::Roster;
pub use bootstrap::{Reconciler, Trust, last_release_at_most};
pub use housekeeping::{Selection, names};
use keelson_config::Live;
use keelson_object::{Status, Value};
use keelson_registry::Registry;
pub use pretend::MAX_NODES;
use tokio::task::JoinSet;

#[derive(Clone, Debug)]
pub struct Config {
    /// Where Pods reach this server. With a loopback address the `kubernetes` Service has no endpoints.
    pub advertise_address: IpAddr,
    pub secure_port: u16,
    pub reconciler: Reconciler,
    /// The name of this host, if the server is to keep an identity Lease.
    pub host: Option<String>,
    /// Makes the `kubernetes` Service a NodePort one.
    pub node_port: Option<u16>,
    pub trust: Live<Trust>,
    /// The default roles and their bindings.
    pub policy: Vec<Value>,
    pub housekeeping: Selection,
    /// How many pretend nodes there are to be.
    pub nodes: u16,
    /// The PEM certificates for `kube-root-ca.crt`, with which clients verify this server.
    pub root_ca: String,
}

/// The running loops. Dropping it stops them.
#[must_use = "the loops stop when this is dropped"]
pub struct Controllers {
    loops: JoinSet<()>,
    roster: Option<Arc<Roster>>,
}

/// Returns once the bootstrap objects exist, with the loops running.
pub async fn start(registry: &Registry, config: Config) -> Result<Controllers, Status> {
    let mut loops = vec![allocations::repair(registry).await?, bootstrap::run(registry, &config).await?];
    loops.push(flow_schemas::prepare(registry)?);
    loops.extend(definitions::prepare(registry)?);
    loops.extend(availability::prepare(registry)?);
    loops.extend(config.housekeeping.prepare(registry, &config)?);
    if config.nodes > 0 {
        loops.extend(pretend::start(registry, config.nodes).await?);
    }
    if let Some(host) = &config.host {
        loops.push(identity::run(registry, host).await?);
    }
    let roster = Roster::new(registry, &config)?;
    if let Some(roster) = roster.clone() {
        loops.push(roster.join().await?);
    }
    Ok(Controllers { loops: loops.into_iter().collect(), roster })
}

impl Controllers {
    /// Stops the loops, and waits until they have let go of the registry. Where servers share a store,
    /// this one then leaves the `kubernetes` Service.
    pub async fn stop(mut self) {
        self.loops.shutdown().await;
        if let Some(roster) = self.roster {
            roster.leave().await;
        }
    }
}

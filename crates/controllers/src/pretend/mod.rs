//! Pretend nodes, for tests: Pods are bound, run and stopped on paper, and small loops do for them
//! what a controller manager's would.

mod addresses;
mod agent;
mod budgets;
mod endpoints;
mod kubelet;
mod load_balancers;
mod nodes;
mod ownership;
mod placement;
mod quotas;
mod scheduler;
mod status;
mod volumes;
mod wiring;
mod workloads;

use keelson_object::Status;
use keelson_registry::Registry;
pub use nodes::MAX_NODES;
use workloads::{daemon_set, deployment, job, replica_set, stateful_set};

use crate::housekeeping::Descriptor;
use crate::queue::Loop;

/// The annotation that says how a Pod or a Node is to behave.
const ANNOTATION: &str = "keelson/pretend";

macro_rules! controllers {
    ($($name:literal, $older:literal => $prepare:path;)+) => {
        &[$(Descriptor { names: [$name, $older], prepare: |registry, _| $prepare(registry) }),+]
    };
}

/// The loops that `--controllers` chooses among, beside the housekeeping.
pub(crate) static CONTROLLERS: &[Descriptor] = controllers! {
    "daemonset-controller", "daemonset" => daemon_set::prepare;
    "deployment-controller", "deployment" => deployment::prepare;
    "disruption-controller", "disruption" => budgets::prepare;
    "endpoints-controller", "endpoint" => endpoints::legacy;
    "endpointslice-controller", "endpointslice" => endpoints::slices;
    "job-controller", "job" => job::prepare;
    "persistentvolume-binder-controller", "persistentvolume-binder" => volumes::prepare;
    "replicaset-controller", "replicaset" => replica_set::prepare;
    "resourcequota-controller", "resourcequota" => quotas::prepare;
    "service-lb-controller", "service" => load_balancers::prepare;
    "statefulset-controller", "statefulset" => stateful_set::prepare;
};

/// Registers the Nodes, and gives the loops that play their kubelets and the scheduler.
pub(crate) async fn start(registry: &Registry, count: u16) -> Result<[Loop; 3], Status> {
    Ok([nodes::register(registry, count).await?, scheduler::prepare(registry)?, kubelet::prepare(registry)?])
}

//! The `apps` group: controllers that keep Pods running, and the history of their templates.

mod controller_revision;
mod daemon_set;
mod deployment;
mod replica_set;
mod stateful_set;

pub(crate) use controller_revision::ControllerRevisions;
pub(crate) use daemon_set::{DaemonSets, TEMPLATE_GENERATION};
pub(crate) use deployment::Deployments;
use keelson_types::view::IntOrText;
pub(crate) use replica_set::ReplicaSets;
pub(crate) use stateful_set::StatefulSets;

use crate::validation::percentage;

/// Whether a rollout's allowance, a count or a percentage, allows nothing. So does a malformed one.
fn allows_none(allowance: IntOrText<'_>) -> bool {
    let written_out = || allowance.as_text()?.parse().ok();
    allowance.as_int().or_else(|| percentage(allowance)).or_else(written_out).unwrap_or(0) == 0
}

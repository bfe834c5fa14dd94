//! Keeps each ResourceQuota's status, without which it limits nothing.

use keelson_admission::quota_usage;
use keelson_object::{Status, Value, value};
use keelson_registry::Registry;
use keelson_types::core::v1::{ResourceQuota, ResourceQuotaMut};
use keelson_types::view::{Editor, View};

use super::agent::{Agent, QUOTAS};
use super::wiring::{Duty, Wiring};
use crate::queue::Loop;
use crate::target::observe_all;

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let mut wiring = Wiring::new(registry, "resource_quota", QUOTAS)?;
    let agent = wiring.agent.clone();
    wiring.observers.extend(observe_all(
        registry.objects(),
        |resource| resource.namespaced && resource.plural != "events",
        move |_, change| agent.wake_all(change.namespace()),
    )?);
    Ok(wiring.run(Quotas))
}

struct Quotas;

impl Duty for Quotas {
    /// Admission charges a quota in the commit that uses it, so a count that missed that conflicts.
    async fn perform(&self, agent: &Agent, object: &Value) -> Result<(), Status> {
        let quota = ResourceQuota::new(object);
        let status =
            value!({"hard": quota.spec().hard().value(), "used": quota_usage(agent.objects(), quota)});
        agent.report(object, |quota| ResourceQuotaMut::new(quota).status().set(status)).await
    }
}

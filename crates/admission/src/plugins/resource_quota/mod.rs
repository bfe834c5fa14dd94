//! Refuses what would exceed a namespace's ResourceQuotas, and adds the rest to their usage.
//!
//! The new usage is committed with the object, by compare-and-swap on each quota. So no race exceeds a
//! quota, and a write that fails uses none.

mod limited;
mod meter;
mod recount;
mod scope;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use keelson_config::Setting;
use keelson_kinds::footprint::{CPU, MEMORY};
use keelson_object::{Map, Quantity, Value};
use keelson_registry::{Attempt, Charges, Lookup, Stored};
use keelson_types::core::v1::{Pod, ResourceQuota, ResourceQuotaMut, ResourceRequirements};
use keelson_types::view::{Editor, View};
use tokio::sync::Mutex;

use self::limited::Limited;
use self::meter::{Meter, Metered, Usage};
pub use self::recount::quota_usage;
use self::scope::Scope;
use crate::plugin::{Refusal, Setup, Verdict, forbid, require, target};

const QUEUES: usize = 256;

pub(crate) struct Quotas {
    quotas: Lookup,
    limited: Vec<Limited>,
    /// A namespace's writers wait in the queue that its name hashes to.
    queues: [Arc<Mutex<()>>; QUEUES],
    hasher: RandomState,
}

impl Quotas {
    pub(crate) fn new(setup: &Setup<'_>, settings: &Setting<'_>) -> Result<Self, String> {
        Ok(Self {
            quotas: setup.lookup("", "resourcequotas"),
            limited: Limited::read_all(settings)?,
            queues: std::array::from_fn(|_| Arc::default()),
            hasher: RandomState::new(),
        })
    }

    pub(crate) async fn charge(&self, attempt: &Attempt<'_>, object: &Value) -> Result<Charges, Refusal> {
        let Some(meter) = Meter::of(attempt).filter(|_| !is_free_pod_update(attempt, object)) else {
            return Ok(Charges::default());
        };
        // Only a write that has something to pay waits for its turn, and then it looks again.
        if self.assess(attempt, meter, object)?.is_empty() || attempt.dry_run {
            return Ok(Charges::default());
        }
        let queue = &self.queues[self.hasher.hash_one(&attempt.request.namespace) as usize % QUEUES];
        let turn = Some(queue.clone().lock_owned().await);
        Ok(Charges { statuses: self.assess(attempt, meter, object)?, turn })
    }

    /// The quotas whose usage the write raises, with that usage.
    fn assess(
        &self,
        attempt: &Attempt<'_>,
        meter: Meter<'_>,
        object: &Value,
    ) -> Result<Vec<(Stored, Value)>, Refusal> {
        let stored: Vec<_> = self.quotas.in_namespace(&attempt.request.namespace).collect();
        if stored.is_empty() && self.limited.is_empty() {
            return Ok(Vec::new());
        }
        let values: Vec<_> = stored.iter().map(Stored::to_value).collect();
        let quotas: Vec<_> = values.iter().map(ResourceQuota::new).collect();
        let usage = meter.usage(object);
        let growth = attempt.old.map(|old| usage.beyond(&meter.usage(old)));
        let growth = growth.as_ref().unwrap_or(&usage);

        let (mut matching, mut statuses) = (Vec::new(), Vec::new());
        for (stored, &quota) in stored.iter().zip(&quotas).filter(|(_, quota)| counts(**quota, meter, object))
        {
            check_measurable(quota, meter, object)?;
            matching.push(quota);
            // An object that an update brings into a scope is new to that quota.
            let cost = if attempt.old.is_some_and(|old| counts(quota, meter, old)) { growth } else { &usage };
            // A status tells of what has already happened, so it is charged but not refused.
            let revised = spend(quota, cost, attempt.request.subresource != "status")?;
            // A quota that is created again will be refused, and one commit cannot write it twice.
            let is_itself = target(attempt) == ("", "resourcequotas", "") && attempt.name == stored.name();
            statuses.extend(revised.filter(|_| !is_itself).map(|revised| (stored.clone(), revised)));
        }
        if !growth.0.is_empty() || !statuses.is_empty() {
            self.limited
                .iter()
                .try_for_each(|limited| limited.check(meter, object, &usage, &quotas, &matching))?;
        }
        Ok(statuses)
    }
}

/// Outside a resize, only a first deadline can move a Pod to another quota.
fn is_free_pod_update(attempt: &Attempt<'_>, pod: &Value) -> bool {
    let has_deadline = |pod| Pod::new(pod).spec().active_deadline_seconds().is_set();
    target(attempt) == ("", "pods", "")
        && attempt.old.is_some_and(|old| has_deadline(old) == has_deadline(pod))
}

/// The limits in the status count, which the quota controller copies there once it knows the usage.
fn counts(quota: ResourceQuota<'_>, meter: Meter<'_>, object: &Value) -> bool {
    quota.status().hard().keys().any(|name| meter.measures(name))
        && Scope::all_of(quota.spec()).all(|scope| scope.includes(meter.kind, object))
}

fn check_measurable(quota: ResourceQuota<'_>, meter: Meter<'_>, object: &Value) -> Verdict {
    let (name, status) = (quota.metadata().name(), quota.status());
    let measured = status.hard().keys().filter(|resource| meter.measures(resource));
    if meter.kind == Metered::Pod {
        let unstated: Vec<_> =
            measured.clone().filter_map(|resource| unstated(Pod::new(object), resource)).collect();
        require!(unstated.is_empty(), "failed quota: {name}: must specify {}", unstated.join("; "));
    }
    let unknown: Vec<_> = measured.filter(|resource| !status.used().contains_key(resource)).collect();
    require!(unknown.is_empty(), "status unknown for quota: {name}, resources: {}", unknown.join(","));
    Ok(())
}

/// Under a quota on CPU or memory, a container that states none would use it for nothing.
fn unstated(pod: Pod<'_>, limited: &str) -> Option<String> {
    let (side, resource) = limited.split_once('.').unwrap_or(("requests", limited));
    let (spec, own) = (pod.spec(), pod.spec().resources());
    if !matches!(resource, CPU | MEMORY) || !own.requests().is_empty() || !own.limits().is_empty() {
        return None;
    }
    let list = if side == "limits" { ResourceRequirements::limits } else { ResourceRequirements::requests };
    let containers = spec.containers().iter().chain(spec.init_containers().iter());
    let silent = containers.filter(|container| !list(container.resources()).contains_key(resource));
    let mut names: Vec<_> = silent.map(|container| container.name().get()).collect();
    names.sort_unstable();
    (!names.is_empty()).then(|| format!("{limited} for: {}", names.join(",")))
}

/// The quota with `cost` added to its usage, unless it limits none of that.
fn spend(quota: ResourceQuota<'_>, cost: &Usage, may_refuse: bool) -> Result<Option<Value>, Refusal> {
    struct Line<'a> {
        name: &'a str,
        requested: Quantity,
        used: Quantity,
        hard: Quantity,
    }
    let status = quota.status();
    let lines = cost.0.iter().filter_map(|(name, &requested)| {
        Some(Line {
            name,
            requested,
            used: status.used().at(name).get(),
            hard: status.hard().at(name).option()?,
        })
    });
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() {
        return Ok(None);
    }

    let exceeded: Vec<_> = lines.iter().filter(|line| line.used + line.requested > line.hard).collect();
    if may_refuse && !exceeded.is_empty() {
        let column = |amount: fn(&Line<'_>) -> Quantity| {
            exceeded
                .iter()
                .map(|line| format!("{}={}", line.name, amount(line)))
                .collect::<Vec<_>>()
                .join(",")
        };
        return Err(forbid(format!(
            "exceeded quota: {}, requested: {}, used: {}, limited: {}",
            quota.metadata().name(),
            column(|line| line.requested),
            column(|line| line.used),
            column(|line| line.hard),
        )));
    }

    let before = status.used().iter().map(|(name, amount)| (name, Value::from(amount.text())));
    let used: Map =
        before.chain(lines.iter().map(|line| (line.name, (line.used + line.requested).into()))).collect();
    let mut revised = quota.value().cloned().unwrap_or_default();
    ResourceQuotaMut::new(&mut revised).status().ensure().used().set(used);
    Ok(Some(revised))
}

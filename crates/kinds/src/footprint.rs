//! How much of each compute resource a Pod takes as a whole.

use std::collections::{BTreeMap, HashMap};

use keelson_object::Quantity;
use keelson_types::core::v1::{Container, Pod, PodSpec, ResourceRequirements};

use crate::core::compute_resources::ResourceList;
pub use crate::core::compute_resources::{CPU, EPHEMERAL_STORAGE, HUGE_PAGES, MEMORY, is_extended};
use crate::core::pod::is_sidecar;
use crate::core::pod::resources::is_pod_level;
pub use crate::core::pod::resources::qos_class;

/// By the names of the resources.
pub type Amounts<'a> = BTreeMap<&'a str, Quantity>;

pub struct Footprint<'a> {
    pub requests: Amounts<'a>,
    pub limits: Amounts<'a>,
}

impl<'a> Footprint<'a> {
    pub fn of(resources: ResourceRequirements<'a>) -> Self {
        Self {
            requests: amounts(resources.requests()).collect(),
            limits: amounts(resources.limits()).collect(),
        }
    }

    /// What the spec asks for. The Pod's own CPU and memory stand for its containers'.
    pub fn declared(spec: PodSpec<'a>) -> Self {
        let total = |list: fn(ResourceRequirements<'a>) -> ResourceList<'a>| {
            let mut total = peak(spec, |container| amounts(list(container.resources())));
            total.extend(amounts(list(spec.resources())).filter(|(name, _)| matches!(*name, CPU | MEMORY)));
            total
        };
        Self { requests: total(ResourceRequirements::requests), limits: total(ResourceRequirements::limits) }
    }

    /// What a node sets aside: the overhead too, and during a resize the larger of the old and the new.
    pub fn reserved(pod: Pod<'a>) -> Self {
        let (spec, status) = (pod.spec(), pod.status());
        let reported = status.container_statuses().iter().chain(status.init_container_statuses().iter());
        let reported: HashMap<_, _> =
            reported.filter(|now| now.resources().is_set()).map(|now| (now.name().get(), now)).collect();
        let pending = status.conditions().iter().find(|condition| condition.r#type() == "PodResizePending");
        let is_feasible = pending.is_none_or(|condition| condition.reason() != "Infeasible");

        let total = |list: fn(ResourceRequirements<'a>) -> ResourceList<'a>, counts_allocated: bool| {
            let mut total = peak(spec, |container| {
                let now = reported.get(container.name().get());
                let wanted = (is_feasible || now.is_none()).then(|| list(container.resources()));
                let allocated = now.filter(|_| counts_allocated).map(|now| now.allocated_resources());
                let lists = [wanted, now.map(|now| list(now.resources())), allocated];
                let mut most = Amounts::new();
                lists
                    .into_iter()
                    .flatten()
                    .flat_map(amounts)
                    .for_each(|(name, amount)| raise(&mut most, name, amount));
                most
            });
            total.extend(amounts(list(spec.resources())).filter(|(name, _)| is_pod_level(name)));
            total
        };
        let mut requests = total(ResourceRequirements::requests, true);
        let mut limits = total(ResourceRequirements::limits, false);
        for (name, overhead) in amounts(spec.overhead()) {
            *requests.entry(name).or_insert(Quantity::ZERO) += overhead;
            if let Some(limit) = limits.get_mut(name).filter(|limit| !limit.is_zero()) {
                *limit += overhead;
            }
        }
        Self { requests, limits }
    }
}

pub fn amounts(list: ResourceList<'_>) -> impl Iterator<Item = (&str, Quantity)> {
    list.iter().map(|(name, amount)| (name, amount.get()))
}

/// The most of each resource that the containers need at any one time. An init container runs beside
/// the sidecars before it, and the regular containers beside them all.
pub(crate) fn peak<'a, Needs: IntoIterator<Item = (&'a str, Quantity)>>(
    spec: PodSpec<'a>,
    needs: impl Fn(Container<'a>) -> Needs,
) -> Amounts<'a> {
    let (mut running, mut highest) = (Amounts::new(), Amounts::new());
    let init = spec.init_containers().iter().map(|container| (container, is_sidecar(container)));
    for (container, stays) in init.chain(spec.containers().iter().map(|container| (container, true))) {
        for (name, amount) in needs(container) {
            let total = running.get(name).map_or(amount, |others| *others + amount);
            if stays {
                running.insert(name, total);
            }
            raise(&mut highest, name, total);
        }
    }
    highest
}

fn raise<'a>(most: &mut Amounts<'a>, name: &'a str, amount: Quantity) {
    most.entry(name).and_modify(|most| *most = amount.max(*most)).or_insert(amount);
}

//! What an object uses, in the terms of a quota.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use keelson_kinds::footprint::{CPU, EPHEMERAL_STORAGE, Footprint, HUGE_PAGES, MEMORY, is_extended};
use keelson_kinds::references::class_of_claim;
use keelson_object::{Quantity, Value};
use keelson_registry::{Attempt, Operation};
use keelson_types::core::v1::{PersistentVolumeClaim, Pod, Service};
use keelson_types::resource::v1::ResourceClaim;
use keelson_types::view::{Int, Text, View};

use crate::plugin::target;

const PER_STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";
const PER_DEVICE_CLASS: &str = ".deviceclass.resource.k8s.io/devices";
/// The most that one claim can be given, and so the price of asking for all devices.
const MAX_DEVICES: i64 = 32;

/// Resources of the core group that are counted under their own name too, and not only as `count/NAME`.
const COUNTED_BY_NAME: [&str; 6] = [
    "configmaps",
    "persistentvolumeclaims",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
];

#[derive(Default)]
pub(super) struct Usage(pub(super) BTreeMap<Cow<'static, str>, Quantity>);

#[derive(Clone, Copy)]
pub(super) struct Meter<'a> {
    pub(super) kind: Metered,
    pub(super) group: &'a str,
    pub(super) plural: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Metered {
    Pod,
    Service,
    VolumeClaim,
    ResourceClaim,
    /// It is only counted.
    Other,
}

impl<'a> Meter<'a> {
    /// `None` if the write cannot add to any usage.
    pub(super) fn of(attempt: &Attempt<'a>) -> Option<Self> {
        let (group, plural, subresource) = target(attempt);
        Self::of_resource(group, plural).filter(|meter| match (meter.kind, subresource) {
            (Metered::Pod, "resize") | (Metered::VolumeClaim, "status") => true,
            (Metered::Other, _) => {
                attempt.operation == Operation::Create && attempt.request.resource.namespaced
            }
            (_, subresource) => subresource.is_empty(),
        })
    }

    /// `None` if no quota counts such objects.
    pub(super) fn of_resource(group: &'a str, plural: &'a str) -> Option<Self> {
        let kind = match (group, plural) {
            ("", "pods") => Metered::Pod,
            ("", "services") => Metered::Service,
            ("", "persistentvolumeclaims") => Metered::VolumeClaim,
            ("resource.k8s.io", "resourceclaims") => Metered::ResourceClaim,
            ("" | "events.k8s.io", "events") => return None,
            _ => Metered::Other,
        };
        Some(Self { kind, group, plural })
    }

    /// Whether a quota's limit of this name is about such objects.
    pub(super) fn measures(self, name: &str) -> bool {
        let is_compute = |name| matches!(name, CPU | MEMORY | EPHEMERAL_STORAGE);
        let is_storage = |name| matches!(name, "persistentvolumeclaims" | "requests.storage");
        if let Some(counted) = name.strip_prefix("count/") {
            return counted.split_once('.').unwrap_or((counted, "")) == (self.plural, self.group);
        }
        (name == self.plural && self.is_counted_by_name())
            || match self.kind {
                Metered::Pod => match name.split_once('.') {
                    Some(("limits", name)) => is_compute(name),
                    Some(("requests", name)) => {
                        is_compute(name) || name.starts_with(HUGE_PAGES) || is_extended(name)
                    }
                    _ => name == "pods" || is_compute(name) || name.starts_with(HUGE_PAGES),
                },
                Metered::Service => matches!(name, "services.nodeports" | "services.loadbalancers"),
                Metered::VolumeClaim => {
                    is_storage(name.split_once(PER_STORAGE_CLASS).map_or(name, |(_, name)| name))
                }
                Metered::ResourceClaim => name.ends_with(PER_DEVICE_CLASS),
                Metered::Other => false,
            }
    }

    pub(super) fn usage(self, object: &Value) -> Usage {
        let mut usage = Usage::default();
        let dot = if self.group.is_empty() { "" } else { "." };
        usage.add(["count/", self.plural, dot, self.group].concat(), 1);
        if self.is_counted_by_name() {
            usage.add(self.plural.to_owned(), 1);
        }
        match self.kind {
            Metered::Pod => usage.add_pod(Pod::new(object)),
            Metered::Service => usage.add_service(Service::new(object)),
            Metered::VolumeClaim => usage.add_volume_claim(PersistentVolumeClaim::new(object)),
            Metered::ResourceClaim => usage.add_resource_claim(ResourceClaim::new(object)),
            Metered::Other => {}
        }
        usage
    }

    fn is_counted_by_name(self) -> bool {
        self.group.is_empty() && COUNTED_BY_NAME.contains(&self.plural)
    }
}

impl Usage {
    /// What has grown since `before`. What has shrunk is for the quota controller to give back.
    pub(super) fn beyond(&self, before: &Self) -> Self {
        let growth = self
            .0
            .iter()
            .map(|(name, now)| (name, *now - before.0.get(name).copied().unwrap_or(Quantity::ZERO)));
        Self(
            growth
                .filter(|(_, amount)| amount.sign() > 0)
                .map(|(name, amount)| (name.clone(), amount))
                .collect(),
        )
    }

    fn add(&mut self, name: impl Into<Cow<'static, str>>, amount: impl Into<Quantity>) {
        let amount = amount.into();
        if !amount.is_zero() {
            *self.0.entry(name.into()).or_insert(Quantity::ZERO) += amount;
        }
    }

    fn add_pod(&mut self, pod: Pod<'_>) {
        if has_ended(pod) {
            return;
        }
        self.add("pods", 1);
        let Footprint { requests, limits } = Footprint::reserved(pod);
        for (name, amount) in requests {
            let is_built_in =
                matches!(name, CPU | MEMORY | EPHEMERAL_STORAGE) || name.starts_with(HUGE_PAGES);
            if is_built_in {
                self.add(name.to_owned(), amount);
            }
            if is_built_in || is_extended(name) {
                self.add(format!("requests.{name}"), amount);
            }
        }
        for (name, amount) in
            limits.into_iter().filter(|(name, _)| matches!(*name, CPU | MEMORY | EPHEMERAL_STORAGE))
        {
            self.add(format!("limits.{name}"), amount);
        }
    }

    fn add_service(&mut self, service: Service<'_>) {
        let spec = service.spec();
        let is_balancer = spec.r#type() == "LoadBalancer";
        self.add("services.loadbalancers", i64::from(is_balancer));
        if is_balancer || spec.r#type() == "NodePort" {
            let allocates = spec.allocate_load_balancer_node_ports().option() != Some(false);
            let ports = spec.ports().iter().filter(|port| allocates || port.node_port().get() != 0);
            self.add("services.nodeports", ports.map(|_| 1).sum::<i64>());
        }
    }

    fn add_volume_claim(&mut self, claim: PersistentVolumeClaim<'_>) {
        // After a failed expansion the request may be lowered, but the volume may have grown.
        let sizes = [claim.status().allocated_resources(), claim.spec().resources().requests()];
        let [allocated, requested] = sizes.map(|list| list.at("storage").get());
        let size = allocated.max(requested).round_up(0);
        self.add("requests.storage", size);
        if let Some(class) = class_of_claim(claim).filter(|class| !class.is_empty()) {
            self.add(format!("{class}{PER_STORAGE_CLASS}persistentvolumeclaims"), 1);
            self.add(format!("{class}{PER_STORAGE_CLASS}requests.storage"), size);
        }
    }

    fn add_resource_claim(&mut self, claim: ResourceClaim<'_>) {
        let devices = |mode: Text<'_>, count: Int<'_>| if mode == "All" { MAX_DEVICES } else { count.get() };
        for request in claim.spec().devices().requests().iter() {
            // Any one of the alternatives may be chosen, so each class pays for its largest.
            let mut most = BTreeMap::new();
            for choice in request.first_available().iter().map(View::cast).chain(request.exactly().if_set()) {
                let of_class = most.entry(choice.device_class_name().get()).or_insert(0);
                *of_class = devices(choice.allocation_mode(), choice.count()).max(*of_class);
            }
            most.into_iter().for_each(|(class, count)| self.add(format!("{class}{PER_DEVICE_CLASS}"), count));
        }
    }
}

/// A Pod that is stuck on a lost node, past its grace period, must not keep its successor out.
fn has_ended(pod: Pod<'_>) -> bool {
    let metadata = pod.metadata();
    let deadline =
        metadata.deletion_timestamp().option().zip(metadata.deletion_grace_period_seconds().option());
    keelson_kinds::has_finished(pod)
        || deadline.is_some_and(|(deleted, grace)| {
            Timestamp::now().as_second() > deleted.as_second().saturating_add(grace)
        })
}

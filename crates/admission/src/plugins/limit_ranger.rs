//! Gives containers the default resources of their namespace's LimitRanges, and holds Pods and claims
//! within the bounds.

use std::fmt::Arguments;

use async_trait::async_trait;
use keelson_kinds::footprint::{Amounts, Footprint, amounts};
use keelson_object::{Map, Quantity, Value};
use keelson_registry::{Attempt, Lookup, Operation, metadata, metadata_mut};
use keelson_types::core::v1::{ContainerMut, LimitRange, LimitRangeItem, PersistentVolumeClaim, Pod, PodMut};
use keelson_types::view::{Amount, Editor, MapOf, View};

use crate::plugin::{Phase, Plugin, Setup, Verdict, creates, require, target, writes};

/// Every container can break every bound.
const MAX_REPORTED: usize = 32;
/// Every container gets every default. Past this, the Pod would be too large to store.
const MAX_ADDED_BYTES: usize = 3 << 20;

struct LimitRanger {
    ranges: Lookup,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(LimitRanger { ranges: setup.lookup("", "limitranges") })
}

#[async_trait]
impl Plugin for LimitRanger {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        let is_sized = creates(attempt, "", "pods")
            || (attempt.operation == Operation::Update && target(attempt) == ("", "pods", "resize"))
            || (phase == Phase::Validating && writes(attempt, "", "persistentvolumeclaims"));
        // A range that was tightened must not keep a finalizer from being removed.
        is_sized && attempt.old.is_none_or(|old| !metadata(old).deletion_timestamp().is_set())
    }

    async fn mutate(&self, attempt: &Attempt<'_>, pod: &mut Value) -> Verdict {
        let mut added = 0usize;
        for range in self.ranges.in_namespace(&attempt.request.namespace) {
            let range = range.to_value();
            if let Some(item) =
                LimitRange::new(&range).spec().limits().iter().find(|item| item.r#type() == "Container")
            {
                added = added.saturating_add(most_added(Pod::new(pod), item));
                require!(
                    added <= MAX_ADDED_BYTES,
                    "the namespace's default resources would make the pod too large"
                );
                fill_in_pod(pod, item);
            }
        }
        Ok(())
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        let is_pod = attempt.request.resource.plural == "pods";
        for range in self.ranges.in_namespace(&attempt.request.namespace) {
            let mut breaches = Breaches::default();
            for item in LimitRange::new(&range.to_value()).spec().limits().iter() {
                let spec = Pod::new(object).spec();
                match item.r#type().get() {
                    "Pod" if is_pod => breaches.check_compute(item, &Footprint::declared(spec)),
                    "Container" if is_pod => {
                        for container in spec.containers().iter().chain(spec.init_containers().iter()) {
                            breaches.check_compute(item, &Footprint::of(container.resources()));
                        }
                    }
                    "PersistentVolumeClaim" if !is_pod => {
                        breaches.check_claim(item, PersistentVolumeClaim::new(object))
                    }
                    _ => {}
                }
            }
            require!(breaches.0.is_empty(), "{} (LimitRange {})", breaches.0.join("; "), range.name());
        }
        Ok(())
    }
}

/// The bytes of the defaults, once for each container.
fn most_added(pod: Pod<'_>, item: LimitRangeItem<'_>) -> usize {
    let defaults = item.default_request().iter().chain(item.default().iter());
    let each: usize = defaults.map(|(name, amount)| name.len() + amount.text().len()).sum();
    each.saturating_mul(pod.spec().containers().len() + pod.spec().init_containers().len())
}

fn fill_in_pod(pod: &mut Value, item: LimitRangeItem<'_>) {
    let mut notes = Vec::new();
    let spec = PodMut::new(pod).spec().ensure();
    spec.containers().each().for_each(|container| fill_in(container, "container", item, &mut notes));
    spec.init_containers()
        .each()
        .for_each(|container| fill_in(container, "init container", item, &mut notes));
    if !notes.is_empty() {
        let note = format!("LimitRanger plugin set: {}", notes.join("; "));
        metadata_mut(pod).annotations().insert("kubernetes.io/limit-ranger", note);
    }
}

fn fill_in(container: &mut ContainerMut, role: &str, item: LimitRangeItem<'_>, notes: &mut Vec<String>) {
    let (name, own) = (container.view().name(), container.view().resources());
    let mut complete = |what, own: MapOf<'_, Amount<'_>>, defaults: MapOf<'_, Amount<'_>>| {
        let missing: Vec<_> = defaults.keys().filter(|name| !own.contains_key(name)).collect();
        (!missing.is_empty()).then(|| {
            notes.push(format!("{} {what} for {role} {name}", missing.join(", ")));
            let entries = |list: MapOf<'_, Amount<'_>>| {
                list.value().and_then(Value::as_map).cloned().unwrap_or_default()
            };
            [entries(defaults).entries(), entries(own).entries()].concat().into_iter().collect::<Map>()
        })
    };
    let requests = complete("request", own.requests(), item.default_request());
    let limits = complete("limit", own.limits(), item.default());
    if let Some(requests) = requests {
        container.resources().ensure().requests().set(requests);
    }
    if let Some(limits) = limits {
        container.resources().ensure().limits().set(limits);
    }
}

#[derive(Default)]
struct Breaches(Vec<String>);

/// One end of the range of one resource.
struct Bound<'a> {
    end: End,
    resource: &'a str,
    scope: &'a str,
    amount: Quantity,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Minimum,
    Maximum,
}

impl Breaches {
    fn check_compute(&mut self, item: LimitRangeItem<'_>, Footprint { requests, limits }: &Footprint<'_>) {
        if self.0.len() >= MAX_REPORTED {
            return;
        }
        for bound in bounds(item) {
            // A minimum is met by what is promised, and a maximum by what is allowed.
            self.check(&bound, "request", requests, bound.end == End::Minimum);
            self.check(&bound, "limit", limits, bound.end == End::Maximum);
        }
        for (resource, most) in amounts(item.max_limit_request_ratio()) {
            let [request, limit] =
                [requests, limits].map(|list| list.get(resource).filter(|amount| !amount.is_zero()));
            let rule = format_args!("{resource} max limit to request ratio per {} is {most}", item.r#type());
            match request.zip(limit).map(|(request, limit)| thousandths(*limit) / thousandths(*request)) {
                Some(ratio) if ratio * 1000.0 <= thousandths(most) => {}
                Some(ratio) => self.add(format_args!("{rule}, but provided ratio is {ratio}")),
                None => self.add(format_args!("{rule}, but the request or the limit is missing or 0")),
            }
        }
    }

    fn check_claim(&mut self, item: LimitRangeItem<'_>, claim: PersistentVolumeClaim<'_>) {
        let requests = amounts(claim.spec().resources().requests()).collect();
        bounds(item).for_each(|bound| self.check(&bound, "request", &requests, true));
    }

    fn check(&mut self, bound: &Bound<'_>, what: &str, given: &Amounts<'_>, is_required: bool) {
        let Bound { end, resource, scope, amount } = *bound;
        let (word, beyond): (_, fn(&Quantity, &Quantity) -> bool) = match end {
            End::Minimum => ("minimum", Quantity::lt),
            End::Maximum => ("maximum", Quantity::gt),
        };
        let rule = format_args!("{word} {resource} usage per {scope} is {amount}");
        match given.get(resource) {
            Some(given) if beyond(given, &amount) => self.add(format_args!("{rule}, but {what} is {given}")),
            None if is_required => self.add(format_args!("{rule}, but no {what} is specified")),
            _ => {}
        }
    }

    fn add(&mut self, breach: Arguments<'_>) {
        if self.0.len() < MAX_REPORTED {
            self.0.push(breach.to_string());
        }
    }
}

fn bounds(item: LimitRangeItem<'_>) -> impl Iterator<Item = Bound<'_>> {
    let scope = item.r#type().get();
    [(End::Minimum, item.min()), (End::Maximum, item.max())].into_iter().flat_map(move |(end, list)| {
        amounts(list).map(move |(resource, amount)| Bound { end, resource, scope, amount })
    })
}

/// Whole numbers, so that a ratio of 900m to 300m is exactly 3.
fn thousandths(amount: Quantity) -> f64 {
    (amount.to_f64() * 1000.0).round()
}

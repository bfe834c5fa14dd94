//! What a namespace uses of a quota, counted afresh.

use keelson_object::{Map, Quantity, Value};
use keelson_registry::{Filter, Objects};
use keelson_types::core::v1::ResourceQuota;

use super::meter::Meter;
use super::scope::Scope;

/// The `status.used` for the limits in the quota's spec.
pub fn quota_usage(objects: &Objects, quota: ResourceQuota<'_>) -> Value {
    let mut used: Vec<_> = quota.spec().hard().keys().map(|name| (name, Quantity::ZERO)).collect();
    for resource in objects.catalog().all_stored().iter().filter(|resource| resource.namespaced) {
        let meter = Meter::of_resource(&resource.group, &resource.plural);
        let Some(meter) = meter.filter(|meter| used.iter().any(|(name, _)| meter.measures(name))) else {
            continue;
        };
        for stored in objects.list(resource, Filter::in_namespace(quota.metadata().namespace().get())) {
            let object = stored.to_value();
            if Scope::all_of(quota.spec()).all(|scope| scope.includes(meter.kind, &object)) {
                let usage = meter.usage(&object);
                for (name, total) in &mut used {
                    *total = usage.0.get(*name).map_or(*total, |amount| *total + *amount);
                }
            }
        }
    }
    used.into_iter().collect::<Map>().into()
}

//! The local APIService of each group and version that has custom resources.

use std::collections::HashMap;
use std::sync::Arc;

use keelson_object::{Status, Str};
use keelson_registry::{AUTOMANAGED, DeleteOptions, Preconditions, Registry, Stored, metadata};
use parking_lot::Mutex;

use crate::bootstrap::local_api_service;
use crate::queue::{Controller, Loop, Queue};
use crate::target::Target;

const GROUP_PRIORITY: i32 = 1000;
const VERSION_PRIORITY: i32 = 100;

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let (objects, queue) = (registry.objects(), Arc::new(Queue::new(registry, "autoregister")));
    let services = objects.catalog().require("apiregistration.k8s.io", "apiservices")?;

    let (noted, resource, catalog) = (queue.clone(), services.clone(), objects.catalog().clone());
    let needed_by = Mutex::new(HashMap::<Str, Vec<Target>>::new());
    let of_definitions = objects.observe(objects.catalog().definitions()?, move |change| {
        let (plural, group) = change.name().split_once('.').unwrap_or_default();
        let served = catalog.served_versions(group, plural);
        let needed: Vec<_> =
            served.iter().map(|it| Target::new(&resource, "", &format!("{}.{group}", it.version))).collect();
        let mut needed_by = needed_by.lock();
        let earlier = needed_by.remove(change.name()).unwrap_or_default();
        earlier.into_iter().chain(needed.clone()).for_each(|service| noted.add(service));
        needed_by.extend((!needed.is_empty()).then(|| (change.name().into(), needed)));
    })?;

    let (noted, resource) = (queue.clone(), services.clone());
    let of_services = objects.observe(services, move |change| {
        if change.after().as_ref().is_none_or(is_managed) {
            noted.add(Target::changed(&resource, change));
        }
    })?;
    Ok(queue.drive(Arc::new(Registrar(registry.clone())), vec![of_definitions, of_services]))
}

/// One without the label is a user's, and is left alone.
fn is_managed(service: &Stored) -> bool {
    service.label(AUTOMANAGED) == Some("true")
}

struct Registrar(Registry);

impl Controller for Registrar {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        let Self(registry) = self;
        let (version, group) = target.name.split_once('.').unwrap_or_default();
        let is_needed = registry.objects().catalog().has_custom_version(group, version);
        let wanted = || local_api_service((group, version, GROUP_PRIORITY, VERSION_PRIORITY), "true");
        let mut live = match target.get(registry.objects()) {
            None if is_needed => return registry.seed(vec![wanted()]).await,
            Some(stored) if is_managed(&stored) => stored.to_value(),
            _ => return Ok(()),
        };
        if !is_needed {
            let preconditions = Preconditions::of(metadata(&live));
            return target
                .delete(registry, &DeleteOptions { preconditions, ..DeleteOptions::default() })
                .await;
        }
        let spec = wanted().get("spec").cloned();
        if live.get("spec") != spec.as_ref() {
            live.ensure_map().assign("spec", spec);
            registry.seed(vec![live]).await?;
        }
        Ok(())
    }
}

//! Keeps each FlowSchema's `Dangling` condition, which says whether its priority level is missing.

use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::Status;
use keelson_registry::{Condition, Filter, Registry};
use keelson_types::flowcontrol::v1::FlowSchema;
use keelson_types::view::View;

use crate::queue::{Controller, Loop, Queue};
use crate::target::Target;

const GROUP: &str = "flowcontrol.apiserver.k8s.io";
const DANGLING: &str = "Dangling";

pub(crate) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let objects = registry.objects();
    let schemas = objects.catalog().require(GROUP, "flowschemas")?;
    let levels = objects.catalog().require(GROUP, "prioritylevelconfigurations")?;
    let queue = Arc::new(Queue::new(registry, "flow_schema_status"));
    // There are few schemas, so any change has them all looked at.
    let observe = |resource| {
        let (queue, all) = (queue.clone(), Target::new(schemas, "", ""));
        objects.observe(resource, move |_| queue.add(all.clone()))
    };
    let observers = vec![observe(schemas)?, observe(levels)?];
    Ok(queue.drive(Arc::new(References { registry: registry.clone(), levels: levels.clone() }), observers))
}

pub(crate) fn dangling(missing: bool) -> Condition<'static> {
    if missing {
        Condition::new(DANGLING, true, "NotFound", "Its priority level does not exist")
    } else {
        Condition::new(DANGLING, false, "Found", "Its priority level exists")
    }
}

struct References {
    registry: Registry,
    levels: Arc<Resource>,
}

impl Controller for References {
    async fn reconcile(&self, all: &Target) -> Result<(), Status> {
        let objects = self.registry.objects();
        for stored in objects.list(&all.resource, Filter::default()) {
            let mut object = stored.to_value();
            let schema = FlowSchema::new(&object);
            let missing = objects
                .get(&self.levels, "", schema.spec().priority_level_configuration().name().get())
                .is_none();
            let reported =
                schema.status().conditions().iter().find(|condition| condition.r#type() == DANGLING);
            let wanted = dangling(missing);
            if reported.is_none_or(|condition| condition.status() != wanted.status) {
                wanted.set_on(&mut object);
                Target::new(&all.resource, "", stored.name())
                    .update_part(&self.registry, "status", object)
                    .await?;
            }
        }
        Ok(())
    }
}

//! Binding: the scheduler's way to put a Pod on a node.

use keelson_object::{Map, Status, Value};
use keelson_types::core::v1::{Binding, Pod, PodMut};
use keelson_types::view::{Editor, View};

use crate::write::Draft;
use crate::{Condition, Preconditions, Registry, Request, metadata, metadata_mut};

pub(super) async fn bind(
    registry: &Registry,
    request: &Request,
    body: &Value,
    dry_run: bool,
) -> Result<(), Status> {
    let binding = Binding::new(body);
    let node = binding.target().name().get();
    if node.is_empty() || !matches!(binding.target().kind().get(), "" | "Node") {
        return Err(Status::bad_request("a Binding's target must have a name, and be of kind Node"));
    }
    loop {
        let stored = registry.live(request).ok_or_else(|| request.not_found())?;
        let mut pod = stored.to_value();
        Preconditions::of(binding.metadata()).check(
            metadata(&pod),
            request.resource.qualified(),
            &request.name,
        )?;
        if let Some(why) = obstacle(Pod::new(&pod)) {
            let subject = keelson_object::Qualified::new("", "pods/binding");
            return Err(Status::conflict(subject, &request.name, format_args!("pod {} {why}", request.name)));
        }
        PodMut::new(&mut pod).spec().ensure().node_name().set(node);
        let annotations = [metadata(&pod), binding.metadata()].map(|either| either.annotations().strings());
        let annotations: Map = annotations.into_iter().flatten().collect();
        metadata_mut(&mut pod).annotations().set(annotations);
        Condition::new("PodScheduled", true, "", "").set_on(&mut pod);
        if registry.commit(request, Draft::revising(&stored, pod)?, dry_run).await?.is_some() {
            return Ok(());
        }
    }
}

fn obstacle(pod: Pod<'_>) -> Option<String> {
    if pod.metadata().deletion_timestamp().is_set() {
        Some("is being deleted, cannot be assigned to a host".into())
    } else if let Some(node) = pod.spec().node_name().non_empty() {
        Some(format!("is already assigned to node {node:?}"))
    } else {
        (!pod.spec().scheduling_gates().is_empty()).then(|| "has non-empty .spec.schedulingGates".into())
    }
}

//! The `scale` subresource: a workload's replica count as an object of its own.

use keelson_object::ownership::Replicas;
use keelson_object::{Qualified, Status, Value, value};
use keelson_types::autoscaling::v1::{SCALE, Scale, ScaleMut};
use keelson_types::view::{Editor, View};

use crate::{Registry, Request, metadata, metadata_mut, version};

/// Stands for the count of a custom resource that has none, until a write gives one.
const NO_COUNT: i64 = i32::MIN as i64;

/// The answer to a get, which a custom resource without a count does not have.
pub(crate) fn read(request: &Request, parent: &Value) -> Result<Value, Status> {
    if parent.at(request.resource.rules.replicas_path()).is_none() {
        return Err(Status::internal(missing_count(request)));
    }
    of(request, parent)
}

fn missing_count(request: &Request) -> String {
    format!("the replicas field .{} is not set", request.resource.rules.replicas_path().join("."))
}

pub(crate) fn of(request: &Request, parent: &Value) -> Result<Value, Status> {
    let (wanted, running, selector) = (request.resource.rules.scale(parent))
        .ok_or_else(|| Status::bad_request(format_args!("{} has no scale", request.resource.qualified())))?;
    let own = metadata(parent);
    let scale = value!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {
            "name": own.name().get(),
            "namespace": own.namespace().get(),
            "uid": own.uid().get(),
            "resourceVersion": own.resource_version().get(),
            "creationTimestamp": own.creation_timestamp().value(),
        },
        "spec": {"replicas": wanted},
        "status": {"replicas": running, "selector": selector},
    });
    version::normalized(scale, &SCALE)
}

/// The Scale that a write starts from, which knows who owns the count.
pub(crate) fn with_ownership(
    registry: &Registry,
    request: &Request,
    parent: &Value,
) -> Result<Value, Status> {
    let mut scale = of(request, parent)?;
    let path = request.resource.rules.replicas_path();
    if parent.at(path.iter().copied()).is_none() {
        ScaleMut::new(&mut scale).spec().ensure().replicas().set(NO_COUNT);
    }
    with_replicas(registry, request, |replicas| replicas.to_scale(parent, &mut scale));
    Ok(scale)
}

/// The parent as `scale` would have it.
pub(crate) fn into_parent(
    registry: &Registry,
    request: &Request,
    scale: &Value,
    parent: &Value,
) -> Result<Value, Status> {
    if Scale::new(scale).spec().replicas().get() == NO_COUNT {
        return Err(Status::bad_request(missing_count(request)));
    }
    // A custom resource's own rules judge its count.
    let errors = keelson_kinds::validate_scale(scale);
    if !errors.is_empty() && request.resource.custom().is_none() {
        return Err(Status::invalid(Qualified::new("autoscaling", "Scale"), &request.name, &errors));
    }
    let mut parent = parent.clone();
    let path = request.resource.rules.replicas_path();
    let count = path.iter().fold(&mut parent, |value, key| value.ensure_map().entry(*key));
    *count = Scale::new(scale).spec().replicas().get().into();
    metadata_mut(&mut parent).resource_version().copy_from(metadata(scale).resource_version());
    metadata_mut(&mut parent).uid().copy_from(metadata(scale).uid());
    with_replicas(registry, request, |replicas| replicas.to_parent(scale, &mut parent));
    Ok(parent)
}

/// Each version of a custom resource may keep the count in another place.
fn with_replicas(registry: &Registry, request: &Request, transfer: impl FnOnce(Replicas<'_>)) {
    let versions = registry.objects().catalog().versions_of(&request.resource);
    let paths: Vec<_> =
        versions.iter().map(|it| (it.api_version.as_str(), it.rules.replicas_path())).collect();
    let paths: Vec<_> = paths.iter().map(|(version, path)| (*version, path.as_slice())).collect();
    transfer(Replicas { api_version: &request.resource.api_version, paths: &paths });
}
